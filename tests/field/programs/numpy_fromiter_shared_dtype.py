# A second array from an iterator shares the first one's allocator of strings.
# report: https://github.com/numpy/numpy/issues/32013
# batch: 2
# python: 3.11
# requires: numpy==2.2.2
# says: maintainers of numpy
import numpy

TEXT = numpy.dtypes.StringDType()

def column(words):
    return numpy.fromiter(words, TEXT, len(words))

for _ in range(3):
    print(column([f"customer number {n:08}" for n in range(20_000)]))
