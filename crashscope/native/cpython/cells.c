#include "cpython/cells.h"

#include "cpython/objects.h"

uint32_t cs_python_cell_number(const char *file) {
    if (!strstr(file, "ipykernel_") && !cs_starts_with(file, "<ipython-input-")) return 0;
    uintptr_t shell_class = cs_python_global("IPython.core.interactiveshell", "InteractiveShell");
    uintptr_t compiler =
        cs_python_attribute(cs_python_attribute(shell_class, "_instance"), "compile");
    uintptr_t numbers = cs_python_attribute(compiler, "_filename_map");
    for (struct cs_python_entry entry = {0}; cs_python_next_item(numbers, &entry);) {
        char name[1024];
        int64_t number;
        cs_python_entry_name(&entry, name, sizeof name);
        if (strcmp(name, file) == 0 && cs_python_int(entry.value, &number)) return (uint32_t)number;
    }
    return 0;
}
