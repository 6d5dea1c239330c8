"""Assembling rows of Z = [1, X, Y], from whose Gram matrix a tall regression is solved."""

import numpy as np

from sparsekit._engine.jit import kernel
from sparsekit._utils.types import Array


@kernel
def fill_regression_rows(X: Array, Y: Array, rows: Array, origin: Array, out: Array) -> None:
    """Write these rows of Z to `out`, with `origin` subtracted from [X, Y]."""
    p = X.shape[1]
    for i in range(rows.size):
        row = np.uint64(rows[i])
        out[i, 0] = 1
        x_row = X[row]
        out_row = out[i, 1:]
        for j in range(p):
            out_row[j] = x_row[j] - origin[j]
        for response in range(Y.shape[1]):
            out_row[p + response] = Y[row, response] - origin[p + response]
