/* What a dump holds, and in which order. The inside and the outside build share this. */
#pragma once

#include "capture/format/trigger.h"

/* In a crash, a step that takes longer than this is abandoned. */
enum { CS_STEP_LIMIT_MS = 4000 };

/* Writes a whole dump to the output, which the caller has opened. A step that faults or takes too
 * long leaves a note, and the next one goes on. A dump that is `unbounded` need not fit a bug
 * tracker. */
void cs_write_steps(const struct cs_trigger *trigger, bool unbounded);
