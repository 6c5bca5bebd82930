/* A Windows stack has its size from the start. */
#define setrlimit(...) (void)0
struct rlimit {
    long soft, hard;
};
