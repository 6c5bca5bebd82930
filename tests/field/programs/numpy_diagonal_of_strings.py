# A large number is written into an array of strings through the wrong allocator.
# report: https://github.com/numpy/numpy/issues/29659
# batch: 4
# python: 3.11
# requires: numpy==2.2.2
# says: maintainers of numpy
import numpy

def stamp(table, serial):
    numpy.fill_diagonal(table, serial)
    return repr(table)

print(stamp(numpy.array([["a", "b"], ["c", "d"]], "T"), 10**17))
