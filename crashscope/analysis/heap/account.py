"""Makes the kinds of resident memory add up, and guesses whose the unexplained part is."""

import re
from typing import TYPE_CHECKING

from crashscope.analysis.heap_model import Account
from crashscope.analysis.names import basename
from crashscope.dump.model import CHECKING_LEVELS, Dump, HeapRecords, Summary
from crashscope.tables.libraries import LIBRARIES

if TYPE_CHECKING:
    from crashscope.dump.heap import Residency


def _rough_account(summary: Summary, records: HeapRecords) -> Account:
    """For the default level, a crash, or a system that does not tell which pages are resident."""
    private = summary.anonymous or summary.resident
    return Account(
        heap=min(summary.bytes, private),
        mappings=sum(site.mapped_bytes for site in records.sites),
        files=max(0, summary.resident - private),
    )


def _measured_account(summary: Summary, found: "Residency", has_guards: bool) -> Account:
    live = max(0, summary.bytes - found.untouched)
    # Blocks with a guard page lie in our own memory.
    guarded = min(max(0, live + found.inherited - found.heap), found.own) if has_guards else 0
    heap = min(live, found.heap + guarded)
    inherited = min(found.inherited, found.heap + guarded - heap)
    return Account(
        files=found.files,
        other_allocators=found.allocators,
        mappings=found.mappings,
        crashscope=found.own - guarded,
        stacks=found.stacks,
        globals=found.globals,
        heap=heap,
        inherited=inherited,
        free=found.heap + guarded - heap - inherited,
    )


def resident_by_kind(dump: Dump, summary: Summary, records: HeapRecords) -> Account:
    """An account that adds up to the resident memory.

    The parts may exceed the whole: they were measured while the program ran, and a page that has
    only been read seems resident. The last kinds, which are the least sure, then give way.
    """
    parts = (
        _measured_account(summary, records.residency, dump.process.heap in CHECKING_LEVELS)
        if records.residency
        else _rough_account(summary, records)
    )
    left, amounts = summary.resident, []
    for amount in parts[:-1]:
        amounts.append(min(amount, left))
        left -= amounts[-1]
    return Account._make([*amounts, left])


def likely_allocators(dump: Dump, account: Account) -> tuple[str, ...]:
    """Those that are loaded, unless the heap's own overhead could be all that is unexplained."""
    if account.unexplained < account.heap / 2:
        return ()
    names = [*(basename(module.path) for module in dump.modules), *dump.other_modules]
    libraries = (library for library in LIBRARIES if library.has_own_allocator)
    return tuple(each.name for each in libraries if any(re.match(each.modules, n) for n in names))
