"""Turns a dump and its symbols into stacks, a cause, heap findings and a signature.

Everything here is a pure function: the pipeline reads the files and passes in what they say. Start
at `diagnose.py` for crashes and hangs, and at `heap/` for leaks, growth and misuse.
"""
