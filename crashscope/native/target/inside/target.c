#include "target/target.h"

#include "arch.h"
#include "os/os.h"
#include "os/pages.h"

uint32_t cs_target_process_id(void) { return cs_os_process_id(); }
uint32_t cs_target_parent_id(void) { return cs_os_parent_id(); }
uint32_t cs_target_id_in_proc(void) { return cs_os_process_id(); }
size_t cs_target_page_size(void) { return cs_os_page_size(); }
const char *cs_target_cpu(void) { return CS_ARCH_NAME; }
int64_t cs_target_unix_time(void) { return cs_os_unix_time(); }
struct cs_resident cs_target_resident(void) { return cs_os_resident(); }
void cs_target_program(char *path, size_t capacity) { cs_os_program_path(path, capacity); }
void cs_target_working_folder(char *path, size_t capacity) { cs_os_working_folder(path, capacity); }

void cs_target_program_as_started(char *path, size_t capacity) {
    cs_os_program_path_as_started(path, capacity);
}

const char *cs_target_file(const char *path) { return path; }
