void credit(long *balance) {
    *balance += 5;  // python
}
