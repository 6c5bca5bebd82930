/* Services: the library's own threads, and what they do so as not to be noticed. */
#pragma once

#include "base/base.h"

/* Starts a thread of our own, which takes no signal of the program and is left out of dumps. */
bool cs_os_start_service(void (*function)(void), const char *name);
bool cs_is_service_thread(uint32_t id);

/* A service asks this before each round of its work, and returns if the answer is no. After a pause
 * its function is called again on a new thread, so it keeps its state in statics. It may sleep only
 * in cs_os_wait() on `wake_word`. */
bool cs_os_service_goes_on(_Atomic uint32_t *wake_word);

/* Whether the program has installed a seccomp filter since we were loaded. */
bool cs_os_has_own_filter(void);

/* Whether the program has done something after which a service could not be started again. */
bool cs_os_services_were_lost(void);

/* The second gives the calling service a descriptor table of its own, so that what it opens never
 * takes a number from the program or gets closed by it. Call the first beforehand, on the main
 * thread. If that thread ends by itself, the service may be left to run the exit handlers, which
 * need the program's descriptors. `on_main_thread_exit` is then called, and must replace it. */
void cs_os_prepare_own_descriptors(void (*on_main_thread_exit)(void));
void cs_os_use_own_descriptors(void);
