#include "entry/linux/commands.h"

#include "base/text.h"
#include "cpython/entry_point.h"
#include "os/linux/kernel.h"
#include "os/os.h"

void cs_read_commands(void) {
    enum { MOST_GENERATIONS = 8 };
    const char *variable = cs_os_variable("CRASHSCOPE_RUNNER");
    uint32_t process = cs_os_process_id(), runner = (uint32_t)cs_parse_number(&variable, 10);
    for (int generation = 0; generation < MOST_GENERATIONS && process && process != runner;
         generation++, process = cs_parent_of(process)) {
        char command[4096] = ""; /* its last byte ends a command that is cut short */
        cs_read_proc(process, "cmdline", command, sizeof command - 1);
        cs_read_entry_point(command, generation > 0);
    }
}
