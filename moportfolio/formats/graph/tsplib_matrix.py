"""The layouts in which TSPLIB and CVRPLIB files list a matrix."""

import numpy as np

# One triangle by columns lists the same numbers as the other by rows.
_TRIANGLES = {
    f"{side}{diagonal}_{order}": ((side == "UPPER") == (order == "ROW"), bool(diagonal))
    for side in ("UPPER", "LOWER")
    for diagonal in ("", "_DIAG")
    for order in ("ROW", "COL")
}
MATRIX_LAYOUTS = ("FULL_MATRIX", *_TRIANGLES)


def build_layout_mask(layout: str, size: int) -> np.ndarray:
    """Return the entries of a square matrix that `layout` lists, in row order."""
    is_listed = np.ones((size, size), bool)
    if layout not in _TRIANGLES:
        return is_listed
    is_upper, diagonal = _TRIANGLES[layout]
    return np.triu(is_listed, 1 - diagonal) if is_upper else np.tril(is_listed, diagonal - 1)


def fill_matrix(is_listed: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the matrix with `values` where `is_listed`, mirrored elsewhere; the diagonal is 0."""
    matrix = np.zeros(is_listed.shape)
    matrix[is_listed] = values
    matrix = np.where(is_listed, matrix, matrix.T)
    np.fill_diagonal(matrix, 0)
    return matrix
