"""Checks the names of the installed packages that are the user's own."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

# The native library keeps twice this, which leaves room for the names of `run` beside a program's.
_MOST_BYTES = 1000


def package_list(names: "Iterable[str]") -> str:
    """The names with commas between them, as the native library takes them."""
    if isinstance(names, str):
        raise TypeError(f"packages must be a list of names, such as [{names!r}]")
    names = list(names)
    for name in names:
        if not isinstance(name, str) or not all(map(str.isidentifier, name.split("."))):
            raise ValueError(f"{name!r} is not a package's name as an `import` statement has it")
    joined = ",".join(names)
    if len(joined.encode()) > _MOST_BYTES:
        raise ValueError(f"the names of the packages take more than {_MOST_BYTES:,} bytes")
    return joined
