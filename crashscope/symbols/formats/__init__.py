"""What the readers of ELF, PE and DWARF have in common."""
