"""Compares the symbolizer with llvm-symbolizer 19. docs/resolve.md describes the method.

`python -m tests.symbols.oracle [-n COUNT] [BINARY]...` runs the full comparison.
"""

import argparse
import itertools
import json
import os
import random
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from crashscope.symbols.demangle import function_name
from crashscope.symbols.identity import module_of
from crashscope.symbols.symbolizer import Symbolizer
from tests.support import run, tool
from tests.symbols.programs import code_ranges, full_comparison

# From best to worst. All but the last two agree on file, line, column and inline chain.
VERDICTS = SAME, ALIAS, ONLY_OURS, ONLY_THEIRS, OTHER_NAME, OTHER_PLACE, OTHER_CHAIN = (
    "same",
    "alias",
    "name only from us",
    "name only from LLVM",
    "other name",
    "other place",
    "other inline chain",
)


def random_addresses(binary, count, seed=1):
    """Distinct, and uniform over all executable sections, with their padding and stubs."""
    ranges = code_ranges(binary)
    size = sum(map(len, ranges))
    starts = [0, *itertools.accumulate(map(len, ranges))]
    return [
        next(r[n - start] for r, start in zip(ranges, starts, strict=False) if n - start < len(r))
        for n in random.Random(seed).sample(range(size), min(count, size))
    ]


def resolve(binary, addresses, symbols=()):
    return Symbolizer(symbols).resolve(module_of(binary), addresses)


def llvm_frames(binary, addresses, names):
    command = [tool("llvm-symbolizer-19"), f"--obj={binary}", f"--functions={names}"]
    options = ["--output-style=JSON", "--no-demangle", "--no-debuginfod"]
    done = run(command + options, input="".join(f"{address:#x}\n" for address in addresses))
    return [json.loads(line)["Symbol"] for line in done.stdout.splitlines()]


def symbol_addresses(path):
    found = defaultdict(set)
    for line in run([tool("llvm-nm-19"), "--defined-only", path]).stdout.splitlines():
        address, _, name = line.split(" ", 2)
        found[function_name(name)].add(address)
    return found


def compare(binary, addresses, found=None):
    """Each address with its verdict, our frames and LLVM's."""
    found = found or resolve(binary, addresses)
    symbols = symbol_addresses(Symbolizer().files(module_of(binary)).debug)
    both = (llvm_frames(binary, addresses, names) for names in ("linkage", "short"))
    return [
        (address, _verdict(found[address], linked, short, symbols), found[address], linked)
        for address, linked, short in zip(addresses, *both, strict=True)
    ]


def disagreements(binary, addresses, **options):
    return [row for row in compare(binary, addresses, **options) if row[1] in VERDICTS[-3:]]


def _verdict(ours, linked, short, symbols):
    places = [(f.file, f.line, f.column or 0) if f.line else None for f in ours] or [None]
    theirs = [
        (os.path.normpath(f["FileName"]), f["Line"], f["Column"]) if f["Line"] else None
        for f in linked
    ]
    if len(places) != len(theirs):
        return OTHER_CHAIN
    if places != theirs:
        return OTHER_PLACE
    names = [frame.function for frame in ours] or [None]
    verdicts = {
        _name_verdict(name, function_name(a["FunctionName"]), b["FunctionName"], symbols)
        for name, a, b in zip(names, linked, short, strict=True)
    }
    return max(verdicts, key=VERDICTS.index)


def _name_verdict(name, linked, short, symbols):
    if name is None:
        return ONLY_THEIRS if linked else SAME
    if not linked:
        return ONLY_OURS
    # Where DWARF has no linkage name that demangles, we qualify the bare name.
    is_bare = linked == short or linked.startswith("_Z")
    if name in (linked, short.removeprefix("__GI_")) or (is_bare and name.endswith(f"::{short}")):
        return SAME
    return ALIAS if symbols[name] & symbols[linked] else OTHER_NAME


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", nargs="*", type=Path)
    parser.add_argument("-n", "--count", type=int, default=20_000)
    parser.add_argument("--show", type=int, default=0, help="examples of each disagreement")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"XDG_CACHE_HOME": scratch, "DEBUGINFOD_URLS": ""}
        given = [(str(path), path) for path in options.binaries]
        for title, binary in given or full_comparison(Path(scratch)):
            rows = compare(binary, random_addresses(binary, options.count))
            verdicts = Counter(verdict for _, verdict, _, _ in rows)
            agreed = len(rows) - verdicts[OTHER_PLACE] - verdicts[OTHER_CHAIN]
            print(f"{title}: {agreed} of {len(rows)} agree, {dict(verdicts)}", flush=True)
            for verdict in sorted(verdicts.keys() - {SAME}):
                for address, _, ours, theirs in [r for r in rows if r[1] == verdict][
                    : options.show
                ]:
                    print(f"  {verdict} at {address:#x}")
                    for frame in ours:
                        print("    ours:", *frame[:4])
                    for frame in theirs:
                        print("    LLVM:", *map(frame.get, ("FunctionName", "FileName", "Line")))


if __name__ == "__main__":
    main()
