"""`crashscope resolve`: addresses in a binary to source."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import filterfalse, repeat
from pathlib import Path

import click

from crashscope.cli.options import symbols_option, text_or_json_option
from crashscope.cli.streams import input_arrives, standard_input, tell, write_result
from crashscope.dump.model import Module
from crashscope.errors import CrashscopeError
from crashscope.report.addresses import Format, JsonFormat, TextFormat
from crashscope.symbols.identity import module_of
from crashscope.symbols.symbolizer import Symbolizer

# Input is looked up in batches of up to 4 MiB. A read of at least PIPE_PIECE bytes suggests that a
# long list is being piped in, and is worth a short wait for more.
BATCH_BYTES, PIPE_PIECE, PAUSE_SECONDS = 4 << 20, 1024, 0.02
LINES_PER_WRITE = 256
# No address is this long, so a longer unfinished word is not held back for its end.
LONGEST_WORD = 300
# Also accepts the forms of reports, backtraces and objdump: `name+0x1a2b`, `[0x1a2b]`, `1a2b:`.
ADDRESS = re.compile(r"(?i)(?:(?P<module>\w\S*)\+|[(\[]?\+?)(?P<digits>(0x)?[0-9a-f]{1,16})[)\]:]?")
# Libraries are loaded at such addresses, but no file is linked to have code there.
IN_A_PROCESS = range(1 << 40, 1 << 48)
IN_A_PROCESS_NOTE = (
    "Some addresses look like those of a running process. Subtract where the binary was loaded."
)


@click.command()
@click.argument("binary", type=click.Path(path_type=Path))
@click.argument("addresses", nargs=-1, metavar="[ADDRESS]...")
@text_or_json_option
@symbols_option
def command(
    binary: Path, addresses: tuple[str, ...], format_name: str, symbols: tuple[Path, ...]
) -> None:
    """Turn addresses into functions, files and lines.

    An ADDRESS is hexadecimal, with or without 0x, and is an address in the file: what objdump
    and nm show. With none, reads them from standard input and answers as they arrive.
    """
    module, symbolizer = module_of(binary), Symbolizer(symbols)
    form = JsonFormat(module.path) if format_name == "json" else TextFormat()
    told: set[str] = set()
    for text in _input_batches() if addresses in ((), ("-",)) else [" ".join(addresses)]:
        numbers, bad_word = _parse(text, binary.name)
        answers = _answers(sorted(numbers), module, symbolizer, form)
        pieces = (
            numbers[at : at + LINES_PER_WRITE] for at in range(0, len(numbers), LINES_PER_WRITE)
        )
        write_result("".join(map(answers.__getitem__, piece)) for piece in pieces)
        last = max(numbers, default=0)
        is_loaded = last in IN_A_PROCESS and answers[last] == form.answer(last, ())
        for note in (*symbolizer.notes(module), *[IN_A_PROCESS_NOTE] * is_loaded):
            if note not in told:
                told.add(note)
                tell(note)
        if bad_word:
            raise CrashscopeError(
                f"'{bad_word[:64]}' is not an address; "
                "give up to 16 hexadecimal digits, such as 0x1a2b"
            )


def _answers(
    addresses: list[int], module: Module, symbolizer: Symbolizer, form: Format
) -> dict[int, str]:
    answers: dict[int, str] = {}
    for columns in symbolizer.resolve_in_columns(module, addresses):
        answers.update(zip(columns.addresses, form.answers(columns), strict=True))
    rest = symbolizer.resolve(module, filterfalse(answers.__contains__, addresses))
    answers.update({address: form.answer(address, frames) for address, frames in rest.items()})
    return answers


def _input_batches() -> Iterator[str]:
    """Yields the whole words that have arrived so far, so that another program can write an address
    and wait for its answer.
    """
    stream, rest = standard_input(), b""
    while arrived := stream.read1(BATCH_BYTES):
        data = rest + arrived
        # A pipe hands over a long list in small pieces, and one large batch is much quicker.
        while (
            len(arrived) >= PIPE_PIECE and len(data) < BATCH_BYTES and input_arrives(PAUSE_SECONDS)
        ):
            data += (arrived := stream.read1(BATCH_BYTES))
        end = max(map(data.rfind, b"\n\r\t ,")) + 1
        end = end if len(data) - end <= LONGEST_WORD else len(data)
        yield data[:end].decode(errors="replace")
        rest = data[end:]
    yield rest.decode(errors="replace")


def _parse(text: str, file_name: str) -> tuple[list[int], str | None]:
    """Returns the addresses up to the first word that is not one, and that word."""
    words = text.replace(",", " ").replace("\ufeff", " ").split()
    with suppress(ValueError):
        numbers = list(map(int, words, repeat(16)))
        if not numbers or 0 <= min(numbers) <= max(numbers) < 1 << 64:
            return numbers, None
    # An offset from anything but this file, such as main+0x12, would give a wrong answer.
    own_names = (None, file_name, file_name.partition(".")[0])
    numbers = []
    for word in words:
        if not (match := ADDRESS.fullmatch(word)) or match["module"] not in own_names:
            return numbers, word
        numbers.append(int(match["digits"], 16))
    return numbers, None
