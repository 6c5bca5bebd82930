"""What symbolizing needs of an ELF file: its sections and its symbols."""
