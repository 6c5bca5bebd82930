# A hook for exceptions opens a dialog although no QApplication exists yet.
# report: https://github.com/Ultimaker/Cura/pull/3005
# batch: 1
# python: 3.11
# requires: PyQt5==5.15.10
# says: Must construct a QApplication
# never: maintainers
import sys

from PyQt5.QtWidgets import QDialog

def show_error(*_):
    QDialog().show()

sys.excepthook = show_error
raise ValueError("bad settings")
