# A library keeps a ctypes callback to which Python has no reference.
# report: https://github.com/TeaEngineering/libchronicle/pull/33
# batch: 3
# python: 3.12
# says: Keep a reference
# never: maintainers
import ctypes
import gc

sqlite = ctypes.CDLL("libsqlite3.so.0")
Hook = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)

def connect():
    database = ctypes.c_void_p()
    sqlite.sqlite3_open(b":memory:", ctypes.byref(database))
    sqlite.sqlite3_commit_hook(database, Hook(lambda _: 0), None)
    return database

database = connect()
gc.collect()
names = [f"table {number:060}" for number in range(1000)]
sqlite.sqlite3_exec(database, b"CREATE TABLE log (line)", None, None, None)
