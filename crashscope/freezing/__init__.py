"""Tells PyInstaller, through an entry point, about the files that no import leads it to."""

import os


def hook_folders() -> list[str]:
    return [os.path.dirname(__file__)]
