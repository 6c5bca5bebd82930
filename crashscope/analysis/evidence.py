"""Phrases and sentences that several rules use. Rules import this module as `say`.

Code, and names from the program, stand between backticks so that each format can mark them up.
"""

from crashscope.analysis.allocations import Block
from crashscope.analysis.crash import Crash
from crashscope.analysis.fault import Fault
from crashscope.analysis.model import Frames
from crashscope.analysis.names import basename, describe, location
from crashscope.analysis.ownership import first_python_frame, responsible_frame
from crashscope.analysis.wording import count, size
from crashscope.dump.model import CHECKING_LEVELS, AllocationRecord, MemoryMapping, Word
from crashscope.symbols.files.installed_code import is_installed

_VERBS = {"read": "reads", "write": "writes"}
_WITHHELD = {"text": "holds text", "data": "holds something that is no address"}


def sentences(*candidates: str | None) -> tuple[str, ...]:
    """Drops the empty candidates, so that a rule can list sentences that may not apply."""
    return tuple(sentence for sentence in candidates if sentence)


def holds(value: Word) -> str:
    """Describes a register's value, as in `is NULL`, `is 0x28` or `holds text`."""
    if isinstance(value, str):
        return _WITHHELD[value]
    return f"is {value:#x}" if value else "is NULL"


def action(fault: Fault) -> str:
    return "call" if fault.access == "execute" else fault.access


def target(crash: Crash) -> str:
    """The end of a summary: the source's name for what was accessed, if it is known."""
    name = crash.names.whole or crash.names.pointer or crash.passed
    return f", `{name}`" if name else ""


def the_access(crash: Crash) -> str | None:
    """Says what the faulting instruction did, and which register held the bad pointer."""
    fault, decoded = crash.fault, crash.instruction
    if fault is None:
        return None
    where = f" at {fault.number:#x}" if fault.number is not None else ""
    if not (decoded and fault.operand):
        refused = where.replace("at", "to") if fault.access == "execute" else where
        return f"The {action(fault)}{refused} was refused." if where else None
    done = f"{_VERBS.get(fault.access, 'uses')} {count(fault.operand.width, 'byte')}{where}"
    if fault.pointer is None or (crash.cpu and fault.register == crash.cpu.pc):
        return f"`{decoded.text}` {done}."
    name = f" (`{crash.names.pointer}`)" if crash.register_is_pointer else ""
    return f"`{decoded.text}` {done}; {fault.register}{name} {holds(fault.pointer)}."


def site(frames: Frames) -> str:
    """Names a place, as in `in open_account (ledger.c:19), from billing.py:22`."""
    native = tuple(frame for frame in frames if frame.language == "native")
    own, python = responsible_frame(native), first_python_frame(frames)
    if own and python:
        return f"in {describe(own)}, from {location(python)}"
    named = (f for f in frames if f.function and f.owner != "runtime")
    frame = own or python or next(named, None) or next(iter(frames), None)
    return f"in {describe(frame)}" if frame else "at an unknown place"


def event(crash: Crash, verb: str, record: AllocationRecord | None) -> str | None:
    if record is None:
        return None
    thread = "" if record.thread == crash.thread.id else f" by thread {record.thread}"
    return f"It was {verb}{thread} {site(crash.frames_of(record.stack))}."


def a_block(block: Block) -> str:
    noun = "region" if block.freed and block.freed.operation == "munmap" else "block"
    return f"a {noun}" if block.size is None else f"a {noun} of {_length(block.size)}"


def _length(number: int) -> str:
    return count(number, "byte") if number < 10_000 else size(number)


def position(address: int, block: Block) -> str:
    """Places an address, as in `16 bytes into a block of 64 bytes`."""
    if address == block.address:
        return f"the start of {a_block(block)}"
    if address < block.address:
        return f"{count(block.address - address, 'byte')} before {a_block(block)}"
    if block.size is None or address < block.end:
        return f"{count(address - block.address, 'byte')} into {a_block(block)}"
    beyond = count(address - block.end, "byte") if address > block.end else "just"
    return f"{beyond} past the end of {a_block(block)}"


def history(crash: Crash, block: Block | None) -> tuple[str, ...]:
    """Says where the block was allocated and where it was freed, as far as that is on record."""
    if block is None:
        return ()
    how = {"munmap": "unmapped", "realloc": "moved or shrunk by realloc"}
    freed = how.get(block.freed.operation, "freed") if block.freed else ""
    return sentences(event(crash, "allocated", block.allocated), event(crash, freed, block.freed))


def a_mapping(mapping: MemoryMapping) -> str:
    if mapping.path in ("[heap]", "[stack]"):
        part = "" if "w" in mapping.access else "a part of "
        return f"{part}the {mapping.path.strip('[]')}"
    return f"a mapping of {mapping.path or _length(mapping.end - mapping.start)}"


def _command(crash: Crash) -> str:
    """The command that ran the program, as far as it can be told.

    A dump holds no arguments, so the script is taken from the outermost Python module on a stack.
    """
    import shlex

    process = crash.dump.process
    if crash.dump.python is None:
        here = process.folder and process.program == f"{process.folder}/{basename(process.program)}"
        return ("./" if here else "") + shlex.quote(basename(process.program) or "PROGRAM")
    modules = (f for t in crash.threads for f in reversed(t.frames) if f.function == "<module>")
    script = next(
        (f.file or "" for f in modules if f.owner == "program" and f.file != "<string>"), ""
    )
    if not script.endswith(".py") or is_installed(script):
        return "python ..."
    script = script.removeprefix(f"{process.folder}/")
    home = "~/" if script.startswith("~/") else ""
    return f"python {home}{shlex.quote(script.removeprefix(home))}"


def check_the_heap(crash: Crash, purpose: str = "find the code that did the damage") -> str | None:
    """Advises a stricter heap level, unless the program already ran with the strictest."""
    if crash.dump.process.heap in CHECKING_LEVELS:
        return None
    if not crash.platform.has_heap_check:
        tracked = crash.dump.process.heap == "track"
        return None if tracked else "Install with the heap level `track`, which catches bad frees."
    return f"To {purpose}, run `crashscope run --heap check -- {_command(crash)}`"


def avoid_fork(crash: Crash) -> str:
    if crash.dump.python:
        return 'Start workers with `multiprocessing.get_context("spawn")` or `"forkserver"`.'
    return "Fork before any thread starts, or execute a new program in the child."


def victim(crash: Crash, where: str) -> str:
    checked = crash.dump.process.heap in CHECKING_LEVELS
    how = (
        ""
        if checked or not crash.platform.has_heap_check
        else ", which `crashscope run --heap check` can catch"
    )
    return f"A crash inside {where} is probably the victim of earlier damage{how}."
