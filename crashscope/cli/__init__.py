"""The `crashscope` command."""

import gc


def main() -> None:
    # Imports and reports make many objects and little garbage, so collecting as often as Python
    # does by default would be a tenth of a report's time.
    gc.set_threshold(200_000)
    from crashscope.cli.commands import group

    try:
        group(prog_name="crashscope")
    finally:
        gc.freeze()  # spares the collections that Python makes as it exits
