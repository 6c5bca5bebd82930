"""Spells the path from a Python root to an object as the program would."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from crashscope.dump.holders import Step

Path = tuple[Step, ...]


class Spelling(NamedTuple):
    text: str  # "app.SESSIONS.by_user"
    subject: str  # enough to stand for it in a sentence: "SESSIONS.by_user"
    remedy: str = "Drop entries, or bound it."


def trimmed(path: Path) -> Path:
    """Drops the end of a path where it leads into the workings of what the program holds.

    That is so of a link that repeats, as in a linked list; of the items of a private attribute, as
    in `frame._mgr.blocks[...]`; and of anything in a cache.
    """
    for index, step in enumerate(path):
        rest = path[index + 1 :]
        if step.kind == "cache":
            return path[: index + 1]
        is_private = step.name.startswith("_") and not step.name.endswith("__")
        is_inner = is_private and Step("item", "") in rest[1:]
        leads_to_a_name = any(later.kind in ("local", "closure") for later in rest)
        is_working = step.kind == "attribute" and (is_inner or rest[:1] == (step,))
        if index > 1 and is_working and not leads_to_a_name:
            return trimmed(path[:index])
    while len(path) > 2 and path[-1].kind == "item":
        path = path[:-1]
    return path


def _suffix(steps: Sequence[Step]) -> str:
    parts = (f".{step.name}" if step.kind == "attribute" else "[...]" for step in steps)
    # Steps through what the program never sees, such as the blocks of a deque, count as one.
    return "".join(
        part if part == "[...]" else "".join(run) for part, run in itertools.groupby(parts)
    )


def _local(before: Path, function: str, local: str) -> Spelling:
    """A frame that no thread runs is itself held by something, such as an exception."""
    call = f"{function.replace('.<locals>', '')}()"
    is_rooted = before and before[0].kind == "module" and "asyncio" not in before[0].name
    outer = spell(before[:2]) if is_rooted else None
    place = f" in {outer.text}" if outer else ""
    if before and before[-1].kind == "each":
        remedy = "Let them finish, or start fewer at once."
        text = f"{local}, a local of each waiting {call}{place}"
        return Spelling(text, f"Each waiting {call}", remedy)
    return Spelling(f"{local}, a local of {call}{place}", outer.subject if outer else local)


def spell(path: Path) -> Spelling | None:
    """The path as an expression, such as `app.CACHE[...].rows`.

    No expression leads into a frame, a closure, a cache or a default argument. So the expression
    starts after the last such step, and words say where that is.
    """
    breaks = (i for i, step in enumerate(path) if step.kind not in ("attribute", "item"))
    start = max(breaks, default=None)
    if start is None:
        return None
    step, rest = path[start], _suffix(path[start + 1 :])
    if step.kind == "module":
        module = step.name or "a module"  # whose name was computed
        if not rest.startswith("."):
            return Spelling(f"a global of {module}", f"A global of {module}")
        if not step.name:
            return Spelling(f"{rest[1:]}, a global of {module}", rest[1:])
        return Spelling(step.name + rest, rest[1:])
    if step.kind == "local" and start:
        return _local(path[: start - 1], path[start - 1].name, step.name + rest)
    if not (function_path := spell(path[:start])):
        return None
    if step.kind == "closure":
        text = f"{step.name}{rest}, in the closure of {function_path.text}"
        return Spelling(text, step.name + rest)
    if step.kind == "cache":
        subject = f"The lru_cache of {function_path.subject}"
        remedy = "Give it a smaller maxsize, or clear it."
        return Spelling(f"the lru_cache of {function_path.text}", subject, remedy)
    if step.kind == "default":
        subject = f"A default argument of {function_path.subject}"
        return Spelling(f"a default argument of {function_path.text}", subject)
    return None
