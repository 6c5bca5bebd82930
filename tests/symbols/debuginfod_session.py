"""Runs a command beside a real debuginfod: FOLDER BUILD_ID COMMAND...

The server listens on every interface, so this belongs in a network namespace of its own.
"""

import http.client
import os
import subprocess
import sys
import time

PORT = 8002


def is_served(build_id):
    try:
        connection = http.client.HTTPConnection("127.0.0.1", PORT)
        connection.request("GET", f"/buildid/{build_id}/debuginfo")
        if connection.getresponse().status != 200:
            return False
        connection = http.client.HTTPConnection("127.0.0.1", PORT)
        connection.request("GET", f"/buildid/{build_id}/executable")
        return connection.getresponse().status == 200
    except OSError:
        return False


folder, build_id, *command = sys.argv[1:]
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
options = ["-F", "-p", str(PORT), "-d", f"{folder}.sqlite", "-c", "1", folder]
with subprocess.Popen(["debuginfod", *options], stdout=sys.stderr) as server:
    try:
        deadline = time.monotonic() + 240  # before the test's own, so that the server is ended
        while not is_served(build_id):
            assert server.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.05)
        subprocess.run(command, env=os.environ | {"DEBUGINFOD_URLS": f"http://127.0.0.1:{PORT}"})
    finally:
        server.kill()
