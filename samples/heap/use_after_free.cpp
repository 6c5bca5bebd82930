// Keeps a reference into a vector that then grows.
#include <cstdio>
#include <vector>

int main() {
    std::vector<int> prices(4, 100); // allocated
    const int &first = prices[0];
    prices.push_back(250);      // freed
    std::printf("%d\n", first); // misused
}
