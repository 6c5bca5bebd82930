# Assigning a long string through index arrays copies from the wrong arena.
# report: https://github.com/numpy/numpy/issues/32153
# batch: 2
# python: 3.11
# requires: numpy==2.2.2
# says: maintainers of numpy
import numpy

def mark_diagonal(table):
    table[[0, 1], [0, 1]] = numpy.array("a remark of some length", "T")

mark_diagonal(numpy.array([["a", "b"], ["c", "d"]], "T"))
