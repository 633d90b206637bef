"""Joined ids against a direct join."""

import numpy as np
import pytest

from moportfolio.core.bitsets import pack_bits
from moportfolio.portfolio.writers import selection_text


@pytest.mark.parametrize("id_count", [1, 64, 130, 513, 1500])
@pytest.mark.parametrize("flip_probability", [0.002, 0.5])
def test_texts_match_direct_join_across_batches(id_count, flip_probability, monkeypatch):
    monkeypatch.setattr(selection_text, "MAX_BATCH_BYTES", 500)
    flips = np.random.default_rng(id_count).random((70, id_count)) < flip_probability
    selections, ids = np.logical_xor.accumulate(flips), [f"é{index}" for index in range(id_count)]
    selections[40] = False
    expected = [", ".join(ids[index] for index in np.flatnonzero(row)) for row in selections]
    assert (
        list(selection_text.iterate_selection_texts(pack_bits(selections), ids, ", ")) == expected
    )
