"""Windows executables and libraries."""
