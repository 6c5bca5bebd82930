// A derived object is deleted through a base that has no virtual destructor.
// build: -O0 -g
// heap: track
// finding: mismatched-free
struct Shape { int sides; };
struct Square : Shape { double length; };

int main() {
    Shape *shape = new Square; // allocated
    delete shape; // misused
}
