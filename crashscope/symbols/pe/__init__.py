"""Windows executables and libraries, in the Portable Executable (PE) format."""

MAGIC = b"MZ"
