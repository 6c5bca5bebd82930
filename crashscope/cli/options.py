"""The options that several commands have."""

from pathlib import Path

import click

# click must not check that these can be read, or one bad file would stop the work on all others.
INPUT_PATH = click.Path(allow_dash=True, readable=False, path_type=Path)

symbols_option = click.option(
    "--symbols",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="A binary, a debug file, a wheel, or a folder of those. May be repeated.",
)
suppressions_option = click.option(
    "--suppressions",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A file of leaks to leave out, in LeakSanitizer's or valgrind's format. May be repeated.",
)
text_or_json_option = click.option(
    "--format",
    "format_name",
    type=click.Choice(["text", "json"]),
    default="text",
    help="Text for people, the default, or JSON for scripts.",
)
