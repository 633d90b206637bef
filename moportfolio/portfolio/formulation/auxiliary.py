"""Auxiliary binary variables, which follow the instance's and never appear in a result."""

from collections.abc import Callable

import numpy as np

from moportfolio.core.bitsets import count_words, pack_bits, unpack_bits
from moportfolio.portfolio.formulation.sparse_rows import SparseRows

# From selections (row_count, variable_count) to the values (row_count, count) that they imply.
type Definition = Callable[[np.ndarray], np.ndarray]


class AuxiliaryVariables:
    """Each is a function of the earlier variables, which its rows of +1 and -1 enforce."""

    def __init__(self, instance_variable_count: int) -> None:
        self.first_index = self.end_index = instance_variable_count
        self.defining_rows: list[SparseRows] = []
        self._definitions: list[Definition] = []

    def add_variables(
        self, count: int, definition: Definition, build_rows: Callable[[np.ndarray], SparseRows]
    ) -> np.ndarray:
        """Return the indices of `count` new variables, from which `build_rows` makes their rows."""
        indices = np.arange(self.end_index, self.end_index + count)
        self.end_index += count
        self._definitions.append(definition)
        self.defining_rows.append(build_rows(indices))
        return indices

    def extend_bits(self, bits: np.ndarray) -> np.ndarray:
        """Return the solutions that the instance's portfolios `bits` imply."""
        if not self._definitions:
            return bits
        selections = unpack_bits(bits, self.first_index).astype(bool)
        for definition in self._definitions:
            selections = np.hstack([selections, definition(selections)])
        return pack_bits(selections)

    def truncate_bits(self, bits: np.ndarray) -> np.ndarray:
        """Return the instance's portfolios within the solutions `bits`."""
        if not self._definitions:
            return bits
        mask = pack_bits(np.ones((1, self.first_index), bool))
        return np.asarray(bits[:, : count_words(self.first_index)] & mask)
