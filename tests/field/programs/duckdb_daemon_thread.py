# A daemon thread is in a query as Python shuts down, and is ended as it takes the GIL back.
# report: https://github.com/duckdb/duckdb/issues/13904
# batch: 4
# python: 3.11
# requires: duckdb==1.1.0
# tries: 10
# says: GIL during shutdown
# never: Catch it
import threading
import time

import duckdb

def poll():
    connection = duckdb.connect()
    while True:
        connection.execute("SELECT sum(range) FROM range(1000)").fetchall()

threading.Thread(target=poll, daemon=True).start()
time.sleep(0.5)
