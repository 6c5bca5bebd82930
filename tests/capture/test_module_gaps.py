"""What is mapped between the segments of a module is no part of it."""

from tests.capture.watching import watch_c

# With a large alignment the kernel leaves room below the program's data.
MAPS_INTO_ITS_OWN_GAP = """
    #include <fcntl.h>
    #include <stdint.h>
    #include <stdlib.h>
    #include <sys/mman.h>
    #include <unistd.h>
    int main(void) {
        int file = open(getenv("NAME"), O_RDWR | O_CREAT, 0600);
        ftruncate(file, 4096);
        char *gap = (char *)(((uintptr_t)main & -65536) + (1 << 20));
        mmap(gap, 4096, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0);
        *gap = 1;
    }
"""


def test_a_file_in_a_gap_is_not_taken_for_the_program(tmp_path):
    flags = ["-no-pie", "-Wl,-z,max-page-size=0x200000"]
    dump = watch_c(tmp_path, MAPS_INTO_ITS_OWN_GAP, *flags, env={"NAME": "jane-doe-payroll"}).dump
    (program,) = [module for module in dump.modules if module.path.endswith("/program")]
    assert program.start < dump.signal.address < program.end
    assert not program.holds(dump.signal.address)
    assert "payroll" not in dump.text
