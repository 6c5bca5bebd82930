"""A report as text, JSON, Markdown, HTML or a Sentry event."""
