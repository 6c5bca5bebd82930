# One thread closes a connection while another runs a query on it.
# report: https://github.com/python/cpython/issues/146471
# batch: 2
# python: 3.12
# tries: 3
# says: other thread
import sqlite3
import threading

def query(connection):
    try:
        for _ in range(1000):
            connection.execute("SELECT 1 UNION SELECT 2").fetchall()
    except sqlite3.Error:
        pass

for _ in range(2000):
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    readers = [threading.Thread(target=query, args=[connection]) for _ in range(3)]
    for reader in readers:
        reader.start()
    connection.close()
    for reader in readers:
        reader.join()
