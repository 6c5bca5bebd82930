"""The C compiler for a release: Zig's, made to link as the GNU linker does. Usage: as cc."""

import subprocess
import sys

START_FIRST = ["-Xlinker", "-z", "-Xlinker", "initfirst"]


def mark_to_start_first(library: str) -> None:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.enums import ENUM_DT_FLAGS_1

    with open(library, "r+b") as file:
        table = ELFFile(file).get_section_by_name(".dynamic")
        for index, tag in enumerate(list(table.iter_tags())):
            if tag["d_tag"] == "DT_FLAGS_1":
                flags = tag["d_val"] | ENUM_DT_FLAGS_1["DF_1_INITFIRST"]
                file.seek(table["sh_offset"] + 16 * index + 8)
                file.write(flags.to_bytes(8, "little"))


def main() -> None:
    arguments = sys.argv[1:]
    starts_first = START_FIRST[-1] in arguments
    if starts_first:  # Zig refuses the option
        end = arguments.index(START_FIRST[-1]) + 1
        del arguments[end - len(START_FIRST) : end]
    # By default Zig drops the tables that are reached only by their sections' bounds.
    zig = [sys.executable, "-m", "ziglang", "cc", "-Wl,--no-gc-sections"]
    if status := subprocess.run([*zig, *arguments]).returncode:
        sys.exit(status)
    if starts_first:
        mark_to_start_first(arguments[arguments.index("-o") + 1])


if __name__ == "__main__":
    main()
