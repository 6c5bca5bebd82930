# A special function writes past the end of its result, and a later free notices.
# report: https://github.com/scipy/scipy/issues/23973
# batch: 4
# python: 3.11
# requires: numpy==2.0.1 scipy==1.14.0
# says: damaged earlier|overrun & heap check
# never: maintainers of numpy
from scipy import special

def levels(order):
    return special.obl_cv_seq(order, order + 2, 2.0)

for order in range(1, 40):
    print(levels(order))
