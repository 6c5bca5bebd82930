"""Reads DWARF types. A type is a pyelftools entry, or None for `void` and the unknown."""

from collections.abc import Iterator
from typing import Any, NamedTuple

Entry = Any  # pyelftools' DIE

_ALIASES = {f"DW_TAG_{tag}" for tag in ("typedef", "const_type", "volatile_type")}
_ALIASES |= {"DW_TAG_restrict_type", "DW_TAG_atomic_type"}
_REFERENCES = {"DW_TAG_reference_type", "DW_TAG_rvalue_reference_type"}
_RECORDS = {"DW_TAG_structure_type", "DW_TAG_class_type"}
_SIGNED, _UNSIGNED = (5, 6), (2, 7, 8)  # DW_ATE_*
_LONGEST_CHAIN = 32  # of references between entries, which in a damaged file may form a loop


class Member(NamedTuple):
    name: str | None  # None for a base class or an anonymous struct
    type: Entry
    offset: int


def _holder(entry: Entry, attribute: str) -> Entry:
    """A definition or an inlined copy leaves the name and type to the entry that it refers to."""
    for _ in range(_LONGEST_CHAIN):
        if attribute in entry.attributes:
            return entry
        links = ("DW_AT_abstract_origin", "DW_AT_specification")
        link = next((link for link in links if link in entry.attributes), None)
        if link is None:
            break
        entry = entry.get_DIE_from_attribute(link)
    return None


def constant(entry: Entry, attribute: str) -> int | None:
    found = entry.attributes.get(attribute)
    return found.value if found and isinstance(found.value, int) else None


def name_of(entry: Entry) -> str | None:
    holder = _holder(entry, "DW_AT_name")
    name = holder and holder.attributes["DW_AT_name"].value
    return name.decode(errors="replace") if isinstance(name, bytes) else None


def type_of(entry: Entry) -> Entry:
    """The type of a variable, member, result or pointer's target, less typedefs and qualifiers."""
    for _ in range(_LONGEST_CHAIN):
        holder = _holder(entry, "DW_AT_type")
        entry = holder and holder.get_DIE_from_attribute("DW_AT_type")
        if entry is None or entry.tag not in _ALIASES:
            return entry
    return None


def is_reference(kind: Entry) -> bool:
    return kind is not None and kind.tag in _REFERENCES


def is_pointer(kind: Entry) -> bool:
    return is_reference(kind) or (kind is not None and kind.tag == "DW_TAG_pointer_type")


def is_array(kind: Entry) -> bool:
    return kind is not None and kind.tag == "DW_TAG_array_type"


def is_record(kind: Entry) -> bool:
    return kind is not None and kind.tag in _RECORDS


def scalar_kind(kind: Entry) -> str | None:
    """Says how to print a value that fits a register: as a pointer, signed or unsigned."""
    if kind is None or is_pointer(kind):
        return kind and "pointer"
    encoding = constant(kind, "DW_AT_encoding")
    if encoding in _SIGNED or kind.tag == "DW_TAG_enumeration_type":
        return "signed"
    return "unsigned" if encoding in _UNSIGNED else None


def dimensions(array: Entry) -> list[int]:
    """The length of each dimension of an array, with 0 for one that is not fixed."""
    ranges = [child for child in array.iter_children() if child.tag == "DW_TAG_subrange_type"]
    bounds = [(constant(r, "DW_AT_count"), constant(r, "DW_AT_upper_bound")) for r in ranges]
    return [length or (0 if last is None else last + 1) for length, last in bounds] or [0]


def size_of(kind: Entry) -> int:
    """The size of a type in bytes, or 0 if it is not known."""
    if kind is None:
        return 0
    if is_array(kind):
        size = size_of(type_of(kind))
        for length in dimensions(kind):
            size *= length
        return size
    return constant(kind, "DW_AT_byte_size") or (kind.cu["address_size"] if is_pointer(kind) else 0)


def members(kind: Entry) -> Iterator[Member]:
    """The members of a struct or class. A union has none, as nothing says which is in use."""
    for child in kind.iter_children() if is_record(kind) else ():
        offset = constant(child, "DW_AT_data_member_location")
        whole_bytes = "DW_AT_bit_size" not in child.attributes
        if (
            child.tag in ("DW_TAG_member", "DW_TAG_inheritance")
            and offset is not None
            and whole_bytes
        ):
            yield Member(name_of(child), type_of(child), offset)
