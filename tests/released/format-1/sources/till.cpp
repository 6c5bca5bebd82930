namespace till {
struct Closed {};

void open_drawer() {
    throw Closed();  // exception
}
}

int main() { till::open_drawer(); }
