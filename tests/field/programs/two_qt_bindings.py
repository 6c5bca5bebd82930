# A widget library picks PyQt5 in a program that has made its application with PyQt6.
# report: https://github.com/pyapp-kit/superqt/issues/36
# batch: 2
# python: 3.11
# requires: PyQt5==5.15.10 PyQt6==6.6.1 PyQt6-Qt6==6.6.1
# says: libQt5 & libQt6
# never: maintainers|Create the QApplication first
from PyQt6.QtWidgets import QApplication

def make_slider():
    from PyQt5.QtWidgets import QSlider

    return QSlider()

application = QApplication([])
make_slider()
