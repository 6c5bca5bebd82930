"""Reads functions, lines and inlined calls from DWARF 2 to 5, whatever file holds the sections.

A lookup reads only the units that hold its addresses, and stops as soon as it has them. Every
loop moves forward through a finite buffer, so damage ends in one of `sections.DAMAGE_ERRORS`.
"""
