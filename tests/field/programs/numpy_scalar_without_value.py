# The constructor for pickles does not expect an object type without a value.
# report: https://github.com/numpy/numpy/issues/28316
# batch: 2
# python: 3.11
# requires: numpy==2.2.2
# says: NULL & maintainers of numpy
import numpy

def default_of(kind):
    return numpy._core.multiarray.scalar(numpy.dtype(kind))

print(default_of("O"))
