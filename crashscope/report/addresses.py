"""What `crashscope resolve` prints for an address, as text or as one line of JSON."""

from abc import ABC, abstractmethod
from functools import cache
from json.encoder import encode_basestring_ascii

from crashscope.report.plain import printable
from crashscope.symbols.model import FrameColumns, NameOrigin, SourceFrame, SourceFrames


class Format(ABC):
    """A frame is written in three parts, because most addresses differ only in the middle one."""

    before_address: str
    before_frames: str
    between_frames: str
    no_frames: str
    after_frames: str

    @abstractmethod
    def _opening(self, function: str | None, origin: NameOrigin | None) -> str: ...

    @abstractmethod
    def _place(self, file: str | None, line: int | None, column: int | None) -> str: ...

    @abstractmethod
    def _closing(self, inlined: bool, origin: NameOrigin | None) -> str: ...

    def answer(self, address: int, frames: SourceFrames) -> str:
        text = self.between_frames.join(map(self._frame, frames)) or self.no_frames
        return f"{self.before_address}{address:#x}{self.before_frames}{text}{self.after_frames}"

    def answers(self, found: FrameColumns) -> list[str]:
        """What `answer` would give for each address."""
        start, heads, tails = self.before_address, {}, {}
        caller = cache(lambda frame: self.between_frames + self._frame(frame))
        for scope, (function, callers) in found.chains.items():
            heads[scope] = self.before_frames + self._opening(function, "dwarf")
            closing = self._closing(bool(callers), "dwarf" if function else None)
            tails[scope] = "".join([closing, *map(caller, callers), self.after_frames])
        places = map(self._place, found.files, found.lines, found.columns)
        return [
            f"{start}{hex(address)}{heads[scope]}{place}{tails[scope]}"
            for address, scope, place in zip(found.addresses, found.scopes, places, strict=True)
        ]

    def _frame(self, frame: SourceFrame) -> str:
        function, file, line, column, inlined, origin = frame
        place = self._place(file, line, column)
        return f"{self._opening(function, origin)}{place}{self._closing(inlined, origin)}"


class TextFormat(Format):
    before_address = ""
    before_frames = " "
    between_frames = "\n    inlined into "
    no_frames = "??"
    after_frames = "\n"

    def __init__(self) -> None:
        self._clean = cache(printable)

    def _opening(self, function: str | None, origin: NameOrigin | None) -> str:
        return self._clean(f"{function} (inferred)" if origin == "inferred" else function or "??")

    def _place(self, file: str | None, line: int | None, column: int | None) -> str:
        if line and column:
            return f" at {self._clean(file)}:{line}:{column}"
        if line:
            return f" at {self._clean(file)}:{line}"
        return f" at {self._clean(file)}" if file else ""

    def _closing(self, inlined: bool, origin: NameOrigin | None) -> str:
        return ""


class JsonFormat(Format):
    """Fills in templates, because `json.dumps` of each line would take most of the time."""

    before_address = '{"address":"'
    before_frames = '","frames":['
    between_frames = ","
    no_frames = ""
    after_frames = "]}\n"

    def __init__(self, module: str) -> None:
        self._quoted = cache(lambda text: "null" if text is None else encode_basestring_ascii(text))
        self._module = self._quoted(module)

    def _opening(self, function: str | None, origin: NameOrigin | None) -> str:
        return f'{{"language":"native","function":{self._quoted(function)},'

    def _place(self, file: str | None, line: int | None, column: int | None) -> str:
        return (
            f'"file":{self._quoted(file)},"line":{line or "null"},'
            f'"column":{(line and column) or "null"},'
        )

    def _closing(self, inlined: bool, origin: NameOrigin | None) -> str:
        return (
            f'"module":{self._module},"inlined":{"true" if inlined else "false"},'
            f'"origin":{self._quoted(origin)}}}'
        )
