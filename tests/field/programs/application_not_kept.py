# The QApplication is not kept in a variable, and is gone by the next line.
# report: https://github.com/ContinuumIO/anaconda-recipes/issues/78
# batch: 3
# python: 3.11
# requires: PyQt5==5.15.10
# says: [aA]pplication first
# never: maintainers
from PyQt5.QtGui import QFont, QFontMetrics
from PyQt5.QtWidgets import QApplication

QApplication([])
print(QFontMetrics(QFont()).height())
