// Gives an array to a smart pointer that expects one object.
#include <memory>

int main() {
    std::unique_ptr<int> samples(new int[64]); // allocated
    samples.reset();                           // misused
}
