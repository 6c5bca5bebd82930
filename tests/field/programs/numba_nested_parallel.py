# One parallel function calls another, which the workqueue threading layer refuses.
# report: https://github.com/numba/numba/issues/8563
# batch: 1
# python: 3.11
# requires: numba==0.60.0 numpy==1.26.4
# says: Concurrent access
# never: maintainers
import os

os.environ.update(NUMBA_THREADING_LAYER="workqueue", NUMBA_NUM_THREADS="2")
import numba
import numpy

@numba.njit(parallel=True)
def total(row):
    result = 0.0
    for index in numba.prange(len(row)):
        result += row[index]
    return result

@numba.njit(parallel=True)
def totals(rows, results):
    for index in numba.prange(len(rows)):
        results[index] = total(rows[index])

totals(numpy.ones((100, 100)), numpy.empty(100))
