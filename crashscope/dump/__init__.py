"""Dump text to model. Nothing here opens a file that a dump names."""
