/* Telling Python's garbage from objects whose references have leaked, with no collection.
 *
 * Once the collector's links are ignored, neither kind is reached. But every reference to garbage
 * is in other garbage, so an object with more references than can be found has leaked one. */
#pragma once

#include "heap/tables/totals.h"

/* Call it when all that is reachable has been marked. It marks the garbage as reached too, and the
 * leaked objects as lost. */
void cs_judge_containers(struct cs_totals *lost);
