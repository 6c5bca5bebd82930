# The SharedMemory is a local variable, and is unmapped while an array still points into it.
# report: https://github.com/numpy/numpy/issues/18294
# batch: 1
# python: 3.11
# requires: numpy==1.26.4
# says: unmapped in SharedMemory.close & only borrowed
# never: maintainers
from multiprocessing.shared_memory import SharedMemory

import numpy

def make_counters():
    memory = SharedMemory(create=True, size=1 << 20)
    memory.unlink()
    return numpy.ndarray((1000,), numpy.int64, memory.buf)

counters = make_counters()
counters[:] = 1
