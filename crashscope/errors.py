"""The error that users see."""


class CrashscopeError(Exception):
    """Bad input or an impossible request. The message names the cause and, if known, the fix."""
