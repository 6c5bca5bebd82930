# One function of the module does not check for an empty array.
# report: https://github.com/scipy/scipy/issues/25849
# batch: 4
# python: 3.11
# requires: numpy==2.0.1 scipy==1.14.0
# says: empty & maintainers of scipy
import numpy
from scipy.fftpack import convolve

def smooth(signal):
    return convolve.convolve_z(signal, signal, signal)

samples = numpy.ones(8)
smooth(samples[samples > 2])
