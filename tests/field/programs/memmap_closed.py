# The mapping under a memmap is closed by hand, and a view of it is read afterwards.
# report: https://github.com/numpy/numpy/issues/13510
# batch: 1
# python: 3.11
# requires: numpy==1.26.4
# says: unmapped & finish
# never: maintainers
import numpy

def finish(samples):
    samples._mmap.close()

samples = numpy.memmap("samples.bin", numpy.float32, "w+", shape=(1 << 20,))
tail = samples[1000:]
finish(samples)
print(tail.sum())
