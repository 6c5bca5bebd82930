# NumPy parses the text as Python, and the tree of a very long expression is too deep.
# report: https://github.com/numpy/numpy/issues/27732
# batch: 2
# python: 3.10
# requires: numpy==1.26.4
# says: stack overflow
# never: maintainers
import numpy

def load(text):
    return numpy.asmatrix(text)

load("x/" * 300_000 + "x")
