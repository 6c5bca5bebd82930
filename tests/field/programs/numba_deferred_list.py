# Numba compiles a list of a deferred type, whose size LLVM does not know.
# report: https://github.com/numba/numba/issues/9284
# batch: 3
# python: 3.11
# requires: numba==0.60.0 numpy==1.26.4
# says: isSized & called by numba
# never: NUMBA_BOUNDSCHECK|maintainers of llvmlite
import numba
from numba.experimental import jitclass

later = numba.deferred_type()

@jitclass([("weight", numba.int32)])
class Edge:
    def __init__(self, weight):
        self.weight = weight

    @staticmethod
    def none():
        return numba.typed.List.empty_list(later)

later.define(Edge.class_type.instance_type)
Edge(1).none()
