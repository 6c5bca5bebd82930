"""What `crashscope resolve` prints for an address, as text or as one line of JSON."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from json.encoder import encode_basestring_ascii
from typing import NamedTuple

from crashscope.report.plain import printable
from crashscope.symbols.model import SourceFrame, SourceFrames

LINES_PER_WRITE = 1024


class Format(NamedTuple):
    line: str  # takes the address, and then its frames
    separator: str
    unknown: str
    describe: Callable[[SourceFrame], str]


def text_format() -> Format:
    clean = cache(printable)

    def describe(frame: SourceFrame) -> str:
        function, file, line, column, _, origin = frame
        name = clean(f"{function} (inferred)" if origin == "inferred" else function or "??")
        if column:
            return f"{name} at {clean(file)}:{line}:{column}"
        if line:
            return f"{name} at {clean(file)}:{line}"
        return f"{name} at {clean(file)}" if file else name

    return Format("%#x %s\n", "\n    inlined into ", "??", describe)


def json_format(module: str) -> Format:
    """Fills in a template, because `json.dumps` of each line would take most of the time."""
    quoted = cache(lambda text: "null" if text is None else encode_basestring_ascii(text))
    module = quoted(module)

    def describe(frame: SourceFrame) -> str:
        function, file, line, column, inlined, origin = frame
        return (
            f'{{"language":"native","function":{quoted(function)},"file":{quoted(file)},'
            f'"line":{line or "null"},"column":{column or "null"},"module":{module},'
            f'"inlined":{"true" if inlined else "false"},"origin":{quoted(origin)}}}'
        )

    return Format('{"address":"%#x","frames":[%s]}\n', ",", "", describe)


def render(
    addresses: Sequence[int], found: Mapping[int, SourceFrames], form: Format
) -> Iterator[str]:
    """Yields the output in pieces.

    It is quickest if `found` is sorted by address, because neighbouring addresses share their
    frames.
    """
    line, separator, unknown, describe = form
    texts: dict[int, str] = {}
    previous: SourceFrames = ()
    callers: SourceFrames = ()
    text, callers_text = unknown, ""
    describe_caller = cache(lambda frame: separator + describe(frame))
    for address, frames in found.items():
        if frames is not previous:
            if frames[1:] != callers:
                callers = frames[1:]
                callers_text = "".join(map(describe_caller, callers))
            previous, text = frames, describe(frames[0]) + callers_text if frames else unknown
        texts[address] = text
    for start in range(0, len(addresses), LINES_PER_WRITE):
        piece = addresses[start : start + LINES_PER_WRITE]
        yield "".join([line % (address, texts[address]) for address in piece])
