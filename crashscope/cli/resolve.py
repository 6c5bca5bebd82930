"""`crashscope resolve`: addresses in a binary to source."""

import gc
import io
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from itertools import filterfalse
from json.encoder import encode_basestring_ascii
from pathlib import Path

import click

from crashscope.cli.output import write_result
from crashscope.cli.symbolize import symbols_option
from crashscope.errors import CrashscopeError
from crashscope.report.plain import printable
from crashscope.symbols.identity import module_of
from crashscope.symbols.model import Frames, SourceFrame
from crashscope.symbols.symbolizer import Symbolizer

BATCH_BYTES = 4 << 20
LONGEST_WORD = 64
ADDRESS = re.compile(r"\+?(?:0[xX])?[0-9a-fA-F]{1,16}")
WORD = re.compile(r"[^\s,\ufeff]+")


@click.command()
@click.argument("binary", type=click.Path(path_type=Path))
@click.argument("addresses", nargs=-1, metavar="[ADDRESS]...")
@click.option("--format", "format_name", type=click.Choice(["text", "json"]), default="text")
@symbols_option
def command(
    binary: Path, addresses: tuple[str, ...], format_name: str, symbols: tuple[Path, ...]
) -> None:
    """Turn addresses into functions, files and lines.

    An ADDRESS is hexadecimal, with or without 0x, and is an address in the file: what objdump
    and nm show. With none, reads them from standard input and answers as they arrive.
    """
    gc.disable()  # a large batch makes millions of tuples, and no cycles
    module, symbolizer = module_of(binary), Symbolizer(symbols)
    render = _json_renderer(module.path) if format_name == "json" else _text_renderer()
    told: set[str] = set()
    for text in [" ".join(addresses)] if addresses else _input_batches():
        numbers, bad_word = _parse(text)
        found = symbolizer.resolve(module, numbers)
        if numbers:
            write_result("".join([render(number, found[number]) for number in numbers]), None)
        for note in symbolizer.notes(module):
            if note not in told:
                told.add(note)
                click.echo(printable(note), err=True)
        if bad_word:
            raise CrashscopeError(
                f"'{printable(bad_word[:LONGEST_WORD])}' is not an address; "
                "give up to 16 hexadecimal digits, such as 0x1a2b"
            )


def _input_batches() -> Iterator[str]:
    """All the whole words that have arrived, so that a program can ask and wait in turn."""
    stream = sys.stdin and sys.stdin.buffer
    if not isinstance(stream, io.BufferedIOBase):
        raise CrashscopeError("standard input is closed, and no address was given")
    rest = b""
    while arrived := stream.read1(BATCH_BYTES):
        data = rest + arrived
        end = max(map(data.rfind, b"\n\r\t ,")) + 1
        end = end if len(data) - end <= LONGEST_WORD else len(data)
        yield data[:end].decode(errors="replace")
        rest = data[end:]
    yield rest.decode(errors="replace")


def _parse(text: str) -> tuple[list[int], str | None]:
    """The addresses up to the first word that is none, and that word."""
    words = WORD.findall(text)
    bad_word = next(filterfalse(ADDRESS.fullmatch, words), None)
    good = words[: words.index(bad_word)] if bad_word else words
    return [int(word, 16) for word in good], bad_word


def _text_renderer() -> Callable[[int, Frames], str]:
    clean = cache(printable)

    def describe(frame: SourceFrame) -> str:
        function, file, line, column, inlined, origin = frame
        text = clean(function or "??")
        if origin == "inferred":
            text += " (inferred)"
        if file:
            place = f":{line}:{column}" if column else f":{line}" if line else ""
            text = f"{text} at {clean(file)}{place}"
        return f"{text}\n    inlined into " if inlined else text

    described = cache(describe)

    def render(address: int, frames: Frames) -> str:
        return f"{address:#x} {''.join(map(described, frames)) or '??'}\n"

    return render


def _json_renderer(module: str) -> Callable[[int, Frames], str]:
    """Fills in a template, because `json.dumps` of each line would take most of the time."""
    quoted = cache(lambda text: "null" if text is None else encode_basestring_ascii(text))
    module = quoted(module)

    @cache
    def describe(frame: SourceFrame) -> str:
        function, file, line, column, inlined, origin = frame
        return (
            f'{{"language":"native","function":{quoted(function)},"file":{quoted(file)},'
            f'"line":{line or "null"},"column":{column or "null"},"module":{module},'
            f'"inlined":{"true" if inlined else "false"},"origin":{quoted(origin)}}}'
        )

    def render(address: int, frames: Frames) -> str:
        return f'{{"address":"{address:#x}","frames":[{",".join(map(describe, frames))}]}}\n'

    return render
