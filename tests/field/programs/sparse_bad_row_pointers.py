# The row pointers of a sparse matrix are not in order, and nothing checks them.
# report: https://github.com/ipython/ipython/issues/11302
# batch: 2
# python: 3.11
# requires: numpy==2.0.1 scipy==1.14.0
# says: ill-formed|index
from scipy.sparse import csr_matrix

def dense(values, columns, row_starts):
    return csr_matrix((values, columns, row_starts), shape=(3, 3), dtype="int8").toarray()

print(dense([7, 8, 9], [0, 1, 2], [0, 3, 0, 0]))
