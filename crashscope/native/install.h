/* What the operating system's code calls as the process starts and forks. */
#pragma once

/* Installs with the settings of `crashscope run`, if that started this process or an ancestor. */
void cs_install_for_run(void);

void cs_after_fork(void);
