"""The Sentry event, as Sentry's own tools read it."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from crashscope.pipeline import Pipeline
from crashscope.report import sentry
from tests.dump.samples import FULL, RECORDS, dump_of, read
from tests.support import crashscope, package, run, tool


def as_sentry_stores(report):
    """Sentry's own normaliser lists what it refused or changed under `errors` and `_meta`."""
    normalizer = package("sentry_relay.processing").StoreNormalizer(remove_other=True)
    event = normalizer.normalize_event(raw_event=sentry.render(report).encode())
    assert (event.get("errors"), event.get("_meta")) == (None, None)
    return event


def report_of(text):
    return Pipeline().report(read(text.replace(" time=1700000000", ""))[0])


def test_event_has_both_kinds_of_frame(crash, report):
    event = as_sentry_stores(report)
    (exception,) = event["exception"]["values"]
    assert (exception["type"], exception["mechanism"]["handled"]) == ("SIGSEGV", False)
    own = [frame for frame in exception["stacktrace"]["frames"] if frame["in_app"]]
    assert [(frame["platform"], frame["function"]) for frame in own] == [
        ("python", "<module>"),
        ("python", "settle"),
        ("native", "post"),
        ("native", "credit"),
    ]
    assert (own[-1]["lineno"], own[1]["lineno"]) == (crash.fault_line, crash.call_line)
    assert "account->balance" in own[-1]["context_line"]
    assert [thread["crashed"] for thread in event["threads"]["values"]] == [True, False]
    assert (event["release"], event["fingerprint"]) == ("2.1", [report.signature])


def test_frames_without_symbols_are_left_for_sentry_to_resolve():
    event = as_sentry_stores(report_of(FULL))
    (image,) = event["debug_meta"]["images"]
    assert (image["image_addr"], image["image_size"]) == ("0x7f31c2a00000", 0x5000)
    stacktrace = event["exception"]["values"][0]["stacktrace"]
    assert stacktrace["frames"][-1]["instruction_addr"] == "0x7f31c2a01139"
    assert set(stacktrace["registers"]) == {"rip", "rdi"}


@pytest.mark.parametrize("kind", ["hang", "request"])
def test_dump_that_is_no_crash(kind):
    records = [record for record in RECORDS if not record.startswith("signal")]
    event = as_sentry_stores(report_of(dump_of(*records, kind=kind).replace(" crashed=1", "")))
    assert event["level"] == {"hang": "error", "request": "info"}[kind]


def test_event_of_many_deep_threads_fits():
    records = list(RECORDS)
    for n in range(1000, 100_000, 1000):
        frames = ",".join(f"p:1.{line}" for line in range(n, n + 300))
        records += [f"frames stack={n} at=0 list={frames}", f"thread id={n} stack={n}"]
    report = report_of(dump_of(*records))
    assert len(sentry.render(report)) < 1 << 20
    assert as_sentry_stores(report)["threads"]["values"][0]["crashed"]


def sentry_cli(*arguments, **variables):
    program = Path(sys.executable).with_name("sentry-cli")
    variables |= {"SENTRY_DISABLE_UPDATE_CHECK": "true", "no_proxy": "127.0.0.1"}
    command = [program if program.exists() else tool("sentry-cli"), *arguments]
    return run(command, env=variables, check=True).stdout


def test_image_has_the_id_under_which_sentry_files_its_symbols(crash, report):
    checked = json.loads(sentry_cli("debug-files", "check", "--json", crash.extension))
    images = as_sentry_stores(report)["debug_meta"]["images"]
    (image,) = [image for image in images if image["code_file"].endswith("_ledger.so")]
    assert image["debug_id"] == checked["variants"][0]["debug_id"]


@pytest.mark.parametrize("options", [[], ["--raw"]])
def test_sentry_cli_sends_it(crash, tmp_path, options):
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    crashscope("symbolize", crash.dump, "--format", "sentry", "-o", tmp_path / "event.json")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        dsn = f"http://key@127.0.0.1:{server.server_port}/1"
        sentry_cli("send-event", *options, tmp_path / "event.json", SENTRY_DSN=dsn)
    event = json.loads(received[0].splitlines()[-1])
    assert event["exception"]["values"][0]["stacktrace"]["frames"][-1]["function"] == "credit"
    assert event["debug_meta"]["images"]
