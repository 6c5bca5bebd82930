/* What the operating system's code calls as the process starts and forks. */
#pragma once

/* Installs with the settings of `crashscope run`, if that started this process or an ancestor. */
void cs_install_for_run(void);

/* Keeps the handler installed until the matching return. Gives what went wrong, or NULL. */
const char *cs_installation_borrow(void);
void cs_installation_return(void);

void cs_after_fork(void);
