# A text item of a graphics scene is made with no QApplication.
# report: https://github.com/pyqtgraph/pyqtgraph/issues/536
# batch: 3
# python: 3.11
# requires: PyQt5==5.15.10
# says: [aA]pplication first
# never: maintainers
from PyQt5.QtGui import QColor
from PyQt5.QtWidgets import QGraphicsTextItem

def caption(text):
    item = QGraphicsTextItem()
    item.setDefaultTextColor(QColor("red"))
    item.setPlainText(text)
    return item

caption("peak")
