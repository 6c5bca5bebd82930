# A Tcl interpreter in a cycle of references is collected by a worker thread.
# report: https://github.com/python/cpython/issues/83274
# batch: 1
# python: 3.11
# says: another thread|wrong thread
# never: maintainers|in Tcl_Panic
import gc
import threading
import tkinter

def open_dialog():
    root = tkinter.Tcl()
    root.owner = root

gc.disable()
open_dialog()
worker = threading.Thread(target=gc.collect)
worker.start()
worker.join()
