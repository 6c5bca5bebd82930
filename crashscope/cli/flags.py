"""`crashscope flags`: what a compiler needs for crashscope.h."""

import os
import shlex

import click

from crashscope import library
from crashscope.errors import CrashscopeError


@click.command("flags")
@click.option("--cflags", is_flag=True, help="Only the flags for compiling.")
@click.option("--libs", is_flag=True, help="Only the flags for linking.")
@click.option("--cmake-dir", is_flag=True, help="The folder to give CMake as crashscope_DIR.")
def command(cflags: bool, libs: bool, cmake_dir: bool) -> None:
    """Print the compiler and linker flags for crashscope.h.

    \b
        cc -g app.c $(crashscope flags) -o app
    """
    if not os.path.exists(library.PATH):
        raise CrashscopeError(f"the native library is missing: {library.PATH}")
    if cmake_dir:
        if cflags or libs:
            raise click.UsageError("--cmake-dir cannot be combined with --cflags or --libs")
        click.echo(os.path.join(library.FOLDER, "cmake", "crashscope"))
        return
    words = []
    if cflags or not libs:
        words.append(f"-I{os.path.join(library.FOLDER, 'include')}")
    if library.ON_WINDOWS:
        # Without a build ID, a library that was unloaded cannot be matched to its file.
        words += [f"-L{library.FOLDER}", "-lcrashscope", "-Wl,--build-id"] * (libs or not cflags)
        words = [word.replace(os.sep, "/") for word in words]
    elif libs or not cflags:
        words += [f"-L{library.FOLDER}", f"-Wl,-rpath,{library.FOLDER}"]
        # Some linkers drop a library that comes before the objects that use it.
        words += ["-Wl,--push-state,--no-as-needed", "-lcrashscope", "-Wl,--pop-state"]
    click.echo(shlex.join(words))
