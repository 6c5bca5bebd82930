# An array is resized with the check for references off, and a view keeps the old memory.
# report: https://github.com/numpy/numpy/issues/28429
# batch: 4
# python: 3.11
# requires: numpy==1.26.4
# says: freed & view_after_resize.py:10 & resized
import numpy

def grow(buffer):
    buffer.resize(4 * len(buffer), refcheck=False)

buffer = numpy.ones(5_000_000)
window = buffer[1000:]
grow(buffer)
print(window.sum())
