"""The text of the live heap: its totals, its table of sites, and its peak."""

from collections.abc import Iterator, Sequence

from crashscope.analysis.heap_model import Heap, HeapSite, Holder, Peak
from crashscope.analysis.names import describe
from crashscope.analysis.wording import count, duration, rate, size
from crashscope.report import timeline_text
from crashscope.report.text_stack import Pen

_SITES_SHOWN = 10
_SITES_IN_BRIEF = 3
_HIGHER_PEAK = 1.25  # a smaller difference may be the error of sampling
_LEAST_SHARE = 0.01  # of the memory that a table covers, for a row of it
_FEWEST_PERIODS = 4  # a chart of fewer is a single step, and shows no shape
_BUSY_CALLS = 100_000  # fewer take a program only a few milliseconds
_EXTENTS = {"most": "held", "part": "partly held", "likely": "likely held"}

# The kinds of memory that belong to no line.
_OTHER_KINDS = {
    "inherited": "the heap of the parent process",
    "free": "free, but kept by the allocator",
    "files": "files and shared memory",
    "globals": "the libraries' global variables",
    "stacks": "stacks",
    "crashscope": "crashscope's own",
}


def held_by(holder: Holder) -> str:
    types = f"{', '.join(holder.types)} " if holder.types else ""
    return f"{types}{_EXTENTS[holder.extent]} by {holder.path}"


def trend(site: HeapSite) -> str:
    """The site's rate of change. A stable site that moves by under 1% a minute gets none."""
    if not site.growing and abs(site.bytes_per_second) * 60 <= site.bytes / 100:
        return ""
    sign = "-" if site.bytes_per_second < 0 else "+"
    verdict = "grew " if site.has_stopped else "growing "
    return f"{verdict * site.growing}{sign}{rate(site.bytes_per_second)}"


def heap_total(heap: Heap) -> str:
    resident = f"the process has {size(heap.resident_bytes)} resident"
    if heap.estimated:
        return f"Live heap, estimated from samples: {size(heap.live_bytes)}; {resident}"
    total = f"Live heap: {size(heap.live_bytes)} in {count(heap.live_blocks, 'block')}"
    if heap.mapped_bytes > heap.resident_bytes * _LEAST_SHARE:
        total += f", and {size(heap.mapped_bytes)} in other allocators and mappings"
    return f"{total}; {resident}"


def ranked_sites(heap: Heap) -> list[HeapSite]:
    """The sites to show. Growing ones come first, even if they have just been emptied."""
    return sorted((s for s in heap.sites if s.bytes or s.growing), key=lambda s: not s.growing)


def _unexplained(heap: Heap) -> str:
    if owners := " or ".join(heap.likely_allocators):
        return f"outside the heap, most likely in the allocator of {owners}"
    if heap.estimated:
        return "outside the heap: a library's own allocator, stacks, or free"
    return "unexplained"


def kinds_outside_lines(heap: Heap) -> list[tuple[int, str]]:
    """The bytes and names of the resident memory that belongs to no line, largest first."""
    if not (account := heap.account):
        return []
    rows = [(getattr(account, kind), name) for kind, name in _OTHER_KINDS.items()]
    return sorted([*rows, (account.unexplained, _unexplained(heap))], reverse=True)


def phrases_outside_lines(heap: Heap) -> list[str]:
    return [f"{size(amount)} {name}" for amount, name in kinds_outside_lines(heap) if amount]


def remaining_rows(heap: Heap, shown: Sequence[HeapSite]) -> Iterator[tuple[int, str]]:
    """The bytes and names of the rows that make these sites add up to the resident memory."""
    if not (account := heap.account):
        return
    yield max(0, heap.bytes_on_lines - sum(site.bytes for site in shown)), "other lines"
    yield account.heap - heap.live_bytes, "allocated, but never touched or swapped out"
    yield from kinds_outside_lines(heap)


def _has_account(heap: Heap, pen: Pen) -> bool:
    """Whether the table covers all resident memory, and not only the live heap."""
    return heap.estimated or heap.is_large or pen.verbose


def _amount_cells(heap: Heap, amount: int, detail: str, pen: Pen) -> str:
    """A share is of the resident memory, which is plain only where the rows add up to that."""
    cell = f"{'-' * (amount < 0) + size(abs(amount)):>11}"
    if heap.estimated:
        return cell
    if not _has_account(heap, pen):
        return f"{cell} {detail:>19}"
    share = min(1, amount / heap.resident_bytes) if heap.resident_bytes else 0
    return f"{cell} {f'{share:.1%}' * (amount >= 0):>6} {detail:>19}"


def _site_line(heap: Heap, site: HeapSite, pen: Pen) -> str:
    detail = f"in {site.mapped_by}" if site.mapping_library else count(site.blocks, "block")
    growing = pen(f"  {trend(site)}", fg="yellow") if site.growing else ""
    row = pen(f"{_amount_cells(heap, site.bytes, detail, pen)}  {describe(site.frame)}") + growing
    return row + pen(f"  {held_by(site.holder)}", fg="cyan") if site.holder else row


def _table_lines(heap: Heap, sites: Sequence[HeapSite], pen: Pen) -> Iterator[str]:
    has_account = _has_account(heap, pen)
    whole = heap.resident_bytes if has_account else heap.live_bytes
    least = 1 if pen.verbose else max(1, whole * _LEAST_SHARE)
    shown = [site for site in sites if site.bytes >= least or site.growing]
    yield from (_site_line(heap, site, pen) for site in sorted(shown, key=lambda s: -s.bytes))
    for amount, name in remaining_rows(heap, shown) if has_account else ():
        if abs(amount) >= least:
            yield pen(f"{_amount_cells(heap, amount, '', pen)}  {name}")


def busiest_rows(heap: Heap) -> list[str]:
    busy = (site for site in heap.sites if (site.allocations or 0) >= _BUSY_CALLS)
    ranked = sorted(busy, key=lambda site: -(site.allocations or 0))
    return [f"{site.allocations:>11,}  {describe(site.frame)}" for site in ranked]


def past_peak(heap: Heap) -> Peak | None:
    """The peak, unless the heap is still about that large."""
    now = heap.live_bytes + heap.mapped_bytes
    return heap.peak if heap.peak and heap.peak.bytes > now * _HIGHER_PEAK else None


def peak_total(peak: Peak) -> str:
    return f"At its peak, after {duration(peak.time_ms)}, the heap had about {size(peak.bytes)}"


def peak_rows(peak: Peak) -> list[str]:
    shown = (site for site in peak.sites if site.bytes >= peak.bytes * _LEAST_SHARE)
    return [f"{size(site.bytes):>11}  {describe(site.frame)}" for site in shown]


def _few_rows(title: str, rows: Sequence[str], pen: Pen) -> list[str]:
    shown = rows if pen.verbose else rows[:_SITES_IN_BRIEF]
    return [pen(title, bold=True), *(pen(row) for row in shown)]


def _timeline_lines(heap: Heap, pen: Pen) -> list[str]:
    """The chart is for a large process that grew or came near its limit."""
    is_near_limit = heap.limit_bytes and heap.resident_bytes > heap.limit_bytes / 2
    matters = heap.is_large and (is_near_limit or any(site.growing for site in heap.sites))
    has_shape = len(heap.sample_times_ms) >= _FEWEST_PERIODS
    rows = timeline_text.chart_lines(heap) if (matters and has_shape) or pen.verbose else []
    return [pen(timeline_text.title(heap), bold=True), *(pen(row) for row in rows)] if rows else []


def heap_lines(heap: Heap, pen: Pen, is_incidental: bool = False) -> list[str]:
    most = None if pen.verbose else _SITES_IN_BRIEF if is_incidental else _SITES_SHOWN
    lines = [pen(heap_total(heap), bold=True), *_table_lines(heap, ranked_sites(heap)[:most], pen)]
    lines += _timeline_lines(heap, pen)
    if peak := past_peak(heap):
        lines += _few_rows(peak_total(peak), peak_rows(peak), pen)
    if rows := busiest_rows(heap):
        lines += _few_rows("The lines that allocated most often", rows, pen)
    return lines
