// Calls through six units, spread over the whole file, and then crashes.
static int (*stages[4096])(int);
static int count;
int *volatile nowhere;

void enlist(int (*stage)(int)) { stages[count++] = stage; }

int next_stage(int depth) {
    return depth < 6 ? stages[(count - 1) * depth / 5](depth) + 1 : *nowhere;
}

int main() { return next_stage(0); }
