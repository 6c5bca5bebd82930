# The knots are given as numbers and not as arrays.
# report: https://github.com/scipy/scipy/issues/23544
# batch: 4
# python: 3.11
# requires: numpy==2.0.1 scipy==1.14.0
# says: scipy
from scipy import interpolate

def refine(spline):
    return interpolate.insert(0.25, spline)

print(refine((0.1, 0.2, 3)))
