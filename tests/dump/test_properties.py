"""What holds for every dump, whole or mangled."""

import contextlib
from urllib.parse import quote

from hypothesis import example, given
from hypothesis import strategies as st

from crashscope.dump.model import Gap, Repeat
from crashscope.errors import CrashscopeError
from tests.dump.samples import FULL, dump_of, mangled_dumps, read


def test_every_first_part_is_readable_and_incomplete():
    for length in range(FULL.index("\n"), len(FULL) - 1, 3):
        (dump,) = read(FULL[:length])
        assert not dump.complete
        assert dump.text.splitlines() == FULL.splitlines()[: FULL[:length].count(";")]


@given(st.dictionaries(st.text(), st.text(), max_size=4))
def test_any_text_survives(notes):
    records = (f"annotation key={quote(key)} value={quote(value)}" for key, value in notes.items())
    assert read(dump_of(*records))[0].annotations == notes


@given(st.lists(st.text(), min_size=1))
def test_other_output_between_records_changes_nothing(noise):
    lines = enumerate(FULL.splitlines(True))
    assert read("".join(noise[n % len(noise)] + line for n, line in lines)) == read(FULL)


@given(mangled_dumps(FULL))
@example(FULL.replace(" gil=0", " gilé=0"))
def test_mangled_dump_is_refused_or_sound(text):
    with contextlib.suppress(CrashscopeError):
        for dump in read(text):
            assert dump.text.isascii()
            assert not set(dump.text) & set("`<>&\x1b")
            assert read(dump.text) == [dump]
            for stack in dump.stacks.values():
                for index, entry in enumerate(stack.entries):
                    if isinstance(entry, Repeat):
                        assert 0 < entry.length <= index
                        assert not isinstance(stack.entries[index - 1], Gap)
