# The wheel was built with a pybind11 that knows only NumPy 1.
# report: https://github.com/qulacs/qulacs/issues/654
# batch: 1
# python: 3.11
# requires: qulacs==0.6.4.1 numpy==2.0.1 scipy==1.14.0
# says: built for NumPy 1
# never: maintainers of numpy
import numpy
from qulacs.gate import DenseMatrix

def damping(strength):
    return DenseMatrix(0, numpy.diag([1, numpy.sqrt(1 - strength)]))

damping(0.05)
