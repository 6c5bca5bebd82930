/* The headers and tables of PE images in memory, all read by peeking. A module's `headers` is its
 * table of sections, its `dynamic` the table of directories, and its `name` a UNICODE_STRING. */
#pragma once

#include "os/windows/system.h"
#include "target/modules.h"

bool cs_image_read(uintptr_t start, uintptr_t name, struct cs_module *module);

struct cs_span {
    uintptr_t start, end;
};

/* Empty if the image has none. */
struct cs_span cs_image_directory(const struct cs_module *module, size_t index);
IMAGE_SECTION_HEADER cs_image_section(const struct cs_module *module, size_t index);

/* By its file name, in lower case. */
bool cs_module_is_named(const struct cs_module *module, const char *name);

/* 0 if that library is not loaded, or only forwards the name. */
uintptr_t cs_export(const char *library, const char *name);

/* Fills in the build ID, the PDB's name and the true bias. */
void cs_image_identify(const struct cs_module *module, struct cs_module_facts *facts);
