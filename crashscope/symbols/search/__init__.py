"""Finds the binary and the debug file of a module, on this machine or on a debuginfod server."""
