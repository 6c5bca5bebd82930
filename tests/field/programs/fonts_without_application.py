# A module loads a font as it is imported, before there is a QApplication.
# report: https://github.com/spyder-ide/qtawesome/pull/69
# batch: 3
# python: 3.11
# requires: PyQt5==5.15.10
# says: application first
# never: maintainers
from PyQt5.QtGui import QFontDatabase

def load_icons():
    return QFontDatabase.addApplicationFontFromData(b"icons")

load_icons()
