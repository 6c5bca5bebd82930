"""Reads functions, lines and inlined calls from DWARF 2 to 5, whatever file holds the sections.

The words are the standard's: a unit is a compilation unit, and an entry is a debugging information
entry (DIE). A scope is the entry of a function or of an inlined call.

A lookup reads only the units that hold its addresses, and stops as soon as it has them. Every loop
moves forward through a finite buffer, so damage ends in one of `DAMAGE_ERRORS`.
"""
