# `as_strided` is given more frames than the signal has, and checks nothing.
# report: https://github.com/numpy/numpy/issues/16758
# batch: 4
# python: 3.11
# requires: numpy==1.26.4
# says: past the end|ran off
import numpy
from numpy.lib.stride_tricks import as_strided

def frames(signal, length):
    return as_strided(signal, (len(signal), length), (length * 8, 8))

print(numpy.abs(frames(numpy.ones(100_000), 64)).max())
