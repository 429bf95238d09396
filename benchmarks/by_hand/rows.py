"""Operations on rows that several of the derivatives share."""

import numpy as np
from scipy.sparse import csr_array


def adder(index, count=None):
    """Adds up rows by their index: the adjoint of x[index]."""
    count = count or index.max() + 1
    S = csr_array((np.ones(len(index)), (index, np.arange(len(index)))), (count, len(index)))
    return lambda rows: (S @ rows.reshape(len(index), -1)).reshape(count, *rows.shape[1:])


def dots(a, b):
    return np.einsum("ij,ij->i", a, b)
