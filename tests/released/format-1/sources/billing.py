import ctypes

import crashscope

crashscope.install("python.txt")
crashscope.annotate(version="2.1")


def settle():
    ctypes.CDLL("./libledger.so").credit(None)  # call


settle()
