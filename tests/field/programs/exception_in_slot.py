# From version 5.5, PyQt aborts when an exception leaves a slot.
# report: https://github.com/subdownloader/subdownloader/issues/8
# batch: 1
# python: 3.11
# requires: PyQt5==5.15.10
# says: exception escaped from a slot
# never: maintainers
from PyQt5.QtCore import QCoreApplication, QTimer

def refresh():
    return {}["title"]

application = QCoreApplication([])
QTimer.singleShot(0, refresh)
application.exec_()
