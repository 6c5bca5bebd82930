"""One HTTP download, within the limits that debuginfod clients take from the environment."""

import os
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from urllib.parse import unquote

import urllib3
from urllib3.exceptions import HTTPError, MaxRetryError, NewConnectionError

from crashscope.symbols.cache.file_cache import set_build_time

CONNECT_SECONDS = 5
DEFAULT_TIMEOUT = 30  # a server may first have to unpack the file from a package
DEFAULT_LARGEST = 4 << 30
# As in elfutils, a server that sends fewer bytes than this in one timeout period is given up.
LEAST_PROGRESS = 100_000


def download(url: str, target: Path, label: str) -> None:
    """Raises FileNotFoundError for a miss, ConnectionError or TimeoutError if the server is of no
    use, and another OSError or a ValueError if only this file cannot be had."""
    timeout = _limit("DEBUGINFOD_TIMEOUT", DEFAULT_TIMEOUT)
    try:
        with _request(url, timeout) as response:
            if response.status == 404:
                raise FileNotFoundError(url)
            if response.status != 200:
                raise ValueError(f"it answered with HTTP status {response.status}")
            _receive(response, target, label, timeout)
            with suppress(KeyError, ValueError, OverflowError):
                built = parsedate_to_datetime(response.headers["Last-Modified"])
                set_build_time(target, built.timestamp() + 1)  # the header is rounded down
    except HTTPError as error:
        raise _plain(error) from error


def _request(url: str, timeout: int | None) -> urllib3.BaseHTTPResponse:
    if not url.startswith(("http://", "https://")):
        raise ConnectionError("only http:// and https:// are supported")
    address = urllib3.util.parse_url(url)
    proxy = urllib.request.getproxies().get(address.scheme or "")
    pool = urllib3.PoolManager()
    if proxy and not urllib.request.proxy_bypass(address.netloc or ""):
        login = unquote(urllib3.util.parse_url(proxy).auth or "") or None
        pool = urllib3.ProxyManager(
            proxy, proxy_headers=urllib3.make_headers(proxy_basic_auth=login)
        )
    headers = urllib3.make_headers(
        user_agent="crashscope", basic_auth=unquote(address.auth or "") or None
    )
    return pool.request(
        "GET",
        address._replace(auth=None).url,
        headers=headers | _extra_headers(),
        preload_content=False,
        timeout=urllib3.Timeout(connect=timeout and min(timeout, CONNECT_SECONDS), read=timeout),
        retries=urllib3.Retry(
            connect=0, read=0, other=0, redirect=5, respect_retry_after_header=False
        ),
    )


def _extra_headers() -> dict[str, str]:
    if not (path := os.environ.get("DEBUGINFOD_HEADERS_FILE")):
        return {}
    try:
        lines = Path(path).read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise ConnectionError(f"cannot read DEBUGINFOD_HEADERS_FILE: {error.strerror}") from error
    fields = (line.partition(":") for line in lines)
    return {name.strip(): value.strip() for name, colon, value in fields if colon}


def _receive(
    response: urllib3.BaseHTTPResponse, target: Path, label: str, timeout: int | None
) -> None:
    largest = _limit("DEBUGINFOD_MAXSIZE", DEFAULT_LARGEST)
    longest = _limit("DEBUGINFOD_MAXTIME", 0)
    announced = response.length_remaining
    start = period_start = time.monotonic()
    size = period_size = 0
    with target.open("wb") as file, _progress(label, announced) as advance:
        while block := response.read1(1 << 20):
            size, now = size + len(block), time.monotonic()
            if largest and max(size, announced or 0) > largest:
                raise ValueError(f"the file is larger than {largest} bytes (DEBUGINFOD_MAXSIZE)")
            if longest and now - start > longest:
                raise ValueError(f"the download took over {longest} s (DEBUGINFOD_MAXTIME)")
            if size - period_size >= LEAST_PROGRESS:
                period_start, period_size = now, size
            elif timeout and now - period_start > timeout:
                raise TimeoutError("it is too slow (DEBUGINFOD_TIMEOUT)")
            file.write(block)
            advance(len(block))


@contextmanager
def _progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda size: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("Downloading {task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
    )
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("".join(filter(str.isprintable, label))[-60:], total=total)
        yield lambda size: bar.advance(task, size)


def _limit(variable: str, default: int) -> int | None:
    """As in elfutils, zero or less means no limit."""
    try:
        value = int(os.environ.get(variable) or default)
    except ValueError:
        raise ConnectionError(f"{variable} is not a whole number") from None
    return value if value > 0 else None


def _plain(error: Exception) -> OSError:
    """Rewords an error, because urllib3's messages hold the server's name and end up in reports."""
    if isinstance(error, MaxRetryError) and error.reason:
        error = error.reason
    if isinstance(error, NewConnectionError):
        return ConnectionError(f"cannot connect ({getattr(error.__cause__, 'strerror', None)})")
    if isinstance(error, urllib3.exceptions.TimeoutError):
        return TimeoutError("it did not answer in time (DEBUGINFOD_TIMEOUT)")
    if isinstance(error, urllib3.exceptions.SSLError):
        cause = getattr(error.args[0], "reason", None)
        return ConnectionError(f"no secure connection ({cause or 'TLS failed'})")
    return ConnectionError(f"the request failed ({type(error).__name__})")
