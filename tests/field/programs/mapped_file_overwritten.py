# A file is saved again while an array still maps it.
# report: https://github.com/python/cpython/issues/84897
# batch: 3
# python: 3.11
# requires: numpy==1.26.4
# says: beyond the end of the mapped file
# never: maintainers
import numpy

numpy.save("grid.npy", numpy.ones(1 << 18))
grid = numpy.load("grid.npy", mmap_mode="r")
numpy.save("grid.npy", numpy.zeros(4))
print(grid.sum())
