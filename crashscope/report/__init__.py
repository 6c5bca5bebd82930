"""Renders a report as text, JSON, Markdown, HTML, a Sentry event, pprof, SARIF or suppressions.

Any string in a report may come from a stranger's dump, so each format escapes what it prints.
"""
