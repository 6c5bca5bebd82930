/* Installation, for the rest of the entry layer. */
#pragma once

/* Installs with the settings of `crashscope run`, if that started this process or an ancestor. */
void cs_install_for_run(void);

/* Keeps the handler installed until the matching return. Gives what went wrong, or NULL. */
const char *cs_installation_borrow(void);
void cs_installation_return(void);
