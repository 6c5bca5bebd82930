"""Renders a report as text, JSON, Markdown, HTML or a Sentry event.

Any string in a report may come from a stranger's dump, so each format escapes what it prints.
"""
