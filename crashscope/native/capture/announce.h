#pragma once

/* Tells standard error and `crashscope run` where a dump went; NULL if nowhere. */
void cs_announce(const char *event, const char *path);
