/* Annotations: the keys and values that the program itself asks to have in its dumps. */
#include "capture/format/records.h"
#include "capture/sections/sections.h"
#include "state/dump_lock.h"
#include "state/published.h"

static struct annotation {
    char key[65], value[1025];
} annotations[32];

static struct annotation *find(const char *key) {
    for (size_t i = 0; i < CS_COUNT(annotations); i++)
        if (strcmp(annotations[i].key, key) == 0) return &annotations[i];
    return NULL;
}

const char *cs_annotate(const char *key, const char *value) {
    if (!key || !*key || strlen(key) >= sizeof annotations->key)
        return "an annotation's key must have 1 to 64 bytes";
    uint64_t held = cs_dump_lock();
    struct annotation *slot = find(key);
    if (!slot && value) slot = find("");
    if (slot) {
        cs_copy_string(slot->key, value ? key : "", sizeof slot->key);
        cs_copy_string(slot->value, value ? value : "", sizeof slot->value);
    }
    cs_dump_unlock(held);
    return slot || !value ? NULL : "there are 32 annotations already; remove one first";
}

void cs_write_annotations(const struct cs_trigger *trigger) {
    (void)trigger;
    bool written = true;
    for (size_t i = 0; i < CS_COUNT(annotations); i++) {
        if (!annotations[i].key[0]) continue;
        cs_record("annotation");
        cs_field_text("key", annotations[i].key);
        cs_field_text("value", annotations[i].value);
        written &= cs_record_end();
    }
    if (!written) cs_note("Not all annotations fit in the dump.");
}

CS_PUBLISH(annotations, annotations);

void cs_annotations_fetch(void) {
    CS_FETCH(annotations, annotations);
    for (struct annotation *each = annotations; each < annotations + CS_COUNT(annotations); each++)
        each->key[sizeof each->key - 1] = each->value[sizeof each->value - 1] = '\0';
}
