# Compiled code has no limit on recursion.
# report: https://github.com/numba/numba/issues/10014
# batch: 3
# python: 3.11
# requires: numba==0.60.0 numpy==1.26.4
# says: stack overflow & descend
# never: maintainers
import numba

@numba.njit
def descend(depth):
    return 1.0 if depth == 0 else descend(depth - 2) ** 0.5 + depth

print(descend(7))
