#include "capture/format/outside/output.h"

static cs_output_sink *current_sink;
static size_t total;

void cs_output_to(cs_output_sink *sink) {
    current_sink = sink;
    total = 0;
}

void cs_output_add(const char *bytes, size_t size) {
    current_sink(bytes, size);
    total += size;
}

void cs_output_flush(void) {}
size_t cs_output_size(void) { return total; }
