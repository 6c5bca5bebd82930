#include "target/relatives.h"

bool cs_target_is_forked(void) { return false; }

/* Windows does not say what a thread is blocked on. */
void cs_each_full_pipe(void (*visit)(const struct cs_full_pipe *pipe)) { (void)visit; }
