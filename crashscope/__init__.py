"""Crash handler, call-stack symbolizer and heap monitor."""
