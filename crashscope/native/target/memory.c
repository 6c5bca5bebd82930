#include "target/memory.h"

size_t cs_peek_bytes(void *copy, uintptr_t address, size_t size) {
    enum { SMALLEST_PAGE = 4096 };
    unsigned char *bytes = copy;
    size_t done = 0;
    while (done < size) {
        bool starts_page = done == 0 || (address + done) % SMALLEST_PAGE < CS_WORD;
        if (starts_page && !cs_readable(address + done)) break;
        if ((address + done) % CS_WORD == 0 && size - done >= CS_WORD) {
            uintptr_t word = cs_peek(address + done);
            memcpy(bytes + done, &word, CS_WORD);
            done += CS_WORD;
        } else {
            bytes[done] = cs_peek8(address + done);
            done++;
        }
    }
    return done;
}

void cs_peek_string(char *copy, uintptr_t address, size_t capacity) {
    size_t length = 0;
    while (address && length + 1 < capacity && (copy[length] = (char)cs_peek8(address + length)))
        length++;
    copy[length] = '\0';
}

bool cs_peek_equals(uintptr_t address, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (cs_peek8(address + i) != (uint8_t)bytes[i]) return false;
    return true;
}
