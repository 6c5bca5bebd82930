"""C++ and Rust linkage names as their authors wrote them."""


def demangle(name: str) -> str:
    """The readable form of a linkage name. Any other name comes back unchanged."""
    if not name.startswith(("_Z", "_R", "?")):
        return name
    import pycxxfilt

    try:
        return pycxxfilt.demangle(name) or name
    except ValueError:
        return name
