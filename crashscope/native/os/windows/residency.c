#include "os/residency.h"

bool cs_os_each_resident_piece(uintptr_t start, uintptr_t end, cs_piece_visitor *visit,
                               void *state) {
    (void)start, (void)end, (void)visit, (void)state;
    return false;
}
