"""Asks the servers in DEBUGINFOD_URLS for a build ID. With that unset, nothing uses the network."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal
from zlib import crc32

from crashscope.symbols.cache import file_cache
from crashscope.symbols.files.user_folders import user_folder
from crashscope.symbols.identity import Identity, reason, try_examine

Artifact = Literal["debuginfo", "executable"]

# A server that lacked a file is not asked again for this long, which is elfutils' default too.
MISS_SECONDS = 600


def downloaded(wanted: Identity) -> Iterator[Path]:
    """Where earlier downloads would be: ours, and those of gdb and other users of elfutils."""
    shared = user_folder("cache", "debuginfod_client")
    shared = Path(os.environ.get("DEBUGINFOD_CACHE_PATH") or shared)
    for artifact in ("debuginfo", "executable"):
        yield file_cache.path_of(f"{wanted.value}.{artifact}")
        yield shared / wanted.value / artifact


class Debuginfod:
    def __init__(self) -> None:
        words = os.environ.get("DEBUGINFOD_URLS", "").split()
        # "ima:" words are elfutils' signature policies, not servers.
        self.servers = [word.rstrip("/") for word in words if not word.startswith("ima:")]
        self._failures: dict[str, str] = {}  # a server that failed is not waited for twice
        self._refusals: dict[Identity, dict[str, str]] = {}

    def fetch(self, wanted: Identity, artifact: Artifact, name: str) -> Path | None:
        """A verified download from the first server that has one. `name` labels the progress."""
        if wanted.kind != "build-id":
            return None
        for server in self.servers:
            miss = f"{wanted.value}.{artifact}.{crc32(os.fsencode(server)):08x}.miss"
            if server in self._failures or _is_recent(file_cache.path_of(miss)):
                continue
            try:
                return self._download(server, wanted, artifact, name)
            except FileNotFoundError:
                with suppress(OSError):
                    file_cache.writable_path_of(miss).touch()
            except (ConnectionError, TimeoutError) as error:
                self._failures[server] = reason(error)
            except (OSError, ValueError) as error:
                self._refusals.setdefault(wanted, {})[server] = reason(error)
        return None

    def explain(self, wanted: Identity) -> list[str]:
        """What each server said, for a build that none supplied.

        Notes end up in reports that people post, so they do not give a server's address.
        """
        problems = self._failures | self._refusals.get(wanted, {})
        label = "debuginfod server {}" if len(self.servers) > 1 else "debuginfod"
        return [
            f"{label.format(number)}: {problems.get(server, 'not found')}."
            for number, server in enumerate(self.servers if wanted.kind == "build-id" else (), 1)
        ]

    def _download(self, server: str, wanted: Identity, artifact: Artifact, name: str) -> Path:
        from crashscope.symbols.search.download import download

        path = file_cache.writable_path_of(f"{wanted.value}.{artifact}")
        with file_cache.adding(path) as partial:
            download(f"{server}/buildid/{wanted.value}/{artifact}", partial, f"{name} {artifact}")
            received = try_examine(partial)
            if not received or received.identity != wanted:
                raise ValueError("it sent a file that is not of this build")
        return path


def _is_recent(marker: Path) -> bool:
    try:
        return 0 <= time.time() - marker.stat().st_mtime + 1 < MISS_SECONDS
    except OSError:
        return False
