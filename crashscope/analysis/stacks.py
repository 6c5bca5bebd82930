"""Turns the stacks of a dump into frames, given what the symbols say of each address."""

from collections.abc import Callable, Iterable, Sequence

from crashscope.analysis.fatal_handlers import with_fatal_handlers
from crashscope.analysis.frame import Cycle, Frame, Frames, Owner
from crashscope.analysis.names import basename, generated_name, label
from crashscope.analysis.ownership import native_owner, python_owner
from crashscope.dump.model import Gap, Module, NativeFrame, PythonFrame, Repeat, Stack
from crashscope.symbols.model import SourceFrame


def file_address(entry: NativeFrame) -> int | None:
    """The address at which to look the frame up in its module's file.

    A return address points after its call, perhaps into the next line, so 1 is subtracted.
    """
    if entry.module is None or not isinstance(entry.address, int):
        return None
    address = entry.address - entry.module.bias - entry.is_return_address
    return address if address >= 0 else None


def addresses_by_module(entries: Iterable[NativeFrame]) -> dict[Module, set[int]]:
    wanted: dict[Module, set[int]] = {}
    for entry in entries:
        if entry.module and (address := file_address(entry)) is not None:
            wanted.setdefault(entry.module, set()).add(address)
    return wanted


def native_frames(entry: NativeFrame, functions: Sequence[SourceFrame]) -> Frames:
    """One frame for each function that is inlined at the address, or a single nameless frame."""
    path = entry.module.path if entry.module else None
    offset = file_address(entry)
    owner: Owner = "program"
    if entry.generated:
        functions = [SourceFrame(generated_name(entry.generated), origin="generated")]
        # With `-X perf`, Python calls each of its functions through a stub of that name.
        owner = "interpreter" if entry.generated.startswith("py::") else owner
    return tuple(
        Frame(
            "native",
            found.function,
            found.file,
            found.line,
            basename(path) if path else None,
            inlined=found.inlined,
            column=found.column,
            address=entry.address if isinstance(entry.address, int) else None,
            offset=offset,
            found_by=entry.found_by,
            name_origin=found.origin,
            owner=native_owner(path, found.function, found.file) if path else owner,
            author=entry.module.author if entry.module else None,
        )
        for found in functions or [SourceFrame(None)]
    )


def python_frame(entry: PythonFrame) -> Frame:
    path = entry.file.path
    return Frame(
        "python",
        entry.function,
        path,
        entry.line,
        None,
        owner=python_owner(path),
        author=entry.author,
    )


def expand(stack: Stack, frames_at: Callable[[NativeFrame], Frames]) -> Frames:
    """Turns a stack's entries into frames. A repeat or a gap is noted on the frame before it."""
    frames: list[Frame] = []
    starts: list[int] = []  # where each of the dump's frames begins: inlining makes several of one
    for entry in stack.entries:
        if isinstance(entry, NativeFrame):
            starts.append(len(frames))
            frames += frames_at(entry)
        elif isinstance(entry, PythonFrame):
            starts.append(len(frames))
            frames.append(python_frame(entry))
        elif isinstance(entry, Repeat) and 0 < entry.length <= len(starts):
            cycle = Cycle(len(frames) - starts[-entry.length], entry.count_more + 1)
            frames[-1] = frames[-1]._replace(cycle=cycle)
            starts.clear()  # cycles do not overlap
        elif isinstance(entry, Gap) and frames:
            frames[-1] = frames[-1]._replace(omitted_after=frames[-1].omitted_after + entry.frames)
    return with_fatal_handlers(tuple(frames))


def depth(frames: Frames) -> int:
    """How many frames the stack had, with those that are folded or left out."""
    repeated = sum(f.cycle.length * (f.cycle.times - 1) for f in frames if f.cycle)
    return len(frames) + repeated + sum(frame.omitted_after for frame in frames)


def _call_site(frame: Frame) -> Frame:
    return frame._replace(cycle=None, omitted_after=0, source=())


def recursion(frames: Frames) -> Frames:
    """The frames that make a stack deep, one for each call site, innermost first."""
    weights: dict[Frame, int] = {}
    sites = list(map(_call_site, frames))
    for index, frame in enumerate(frames):
        weights[sites[index]] = weights.get(sites[index], 0) + 1
        if frame.cycle:
            for site in sites[index + 1 - frame.cycle.length : index + 1]:
                weights[site] += frame.cycle.times - 1
    # A call site belongs to the recursion if it occurs at least a twentieth as often as the
    # commonest. Up to three times is ordinary nesting.
    least = max(4, max(weights.values(), default=0) // 20)
    return tuple(site for site, weight in weights.items() if weight >= least)


def from_recursion(frames: Frames) -> Frames:
    """The stack from the innermost function that recurses, or all of it if none does."""
    recursing = {(frame.module, frame.file, label(frame)) for frame in recursion(frames)}
    starts = (n for n, f in enumerate(frames) if (f.module, f.file, label(f)) in recursing)
    return frames[next(starts, 0) :]
