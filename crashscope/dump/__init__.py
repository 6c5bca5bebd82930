"""Reads dump text into the model in `model.py`. Nothing here opens a file that a dump names.

Text passes through `input` (decoding), `scan` (syntax) and `parser` (meaning), and `reader` is the
way in. A dump may come from a stranger, so each step limits its time and memory. No other stage
looks at a dump's text.
"""
