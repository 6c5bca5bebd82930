# A vector is given where a matrix is expected.
# report: https://github.com/scipy/scipy/issues/21010
# batch: 4
# python: 3.11
# requires: numpy==2.0.1 scipy==1.14.0
# tries: 10
# says: damaged earlier & could have done it: .*scipy
# never: maintainers of numpy
import numpy
from scipy.linalg import interpolative

def compress(matrix):
    return interpolative.interp_decomp(matrix, 3, False)

print(compress(numpy.ones(1)))
