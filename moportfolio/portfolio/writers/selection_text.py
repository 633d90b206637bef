"""Bitsets as lists of ids, in text."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

MAX_BATCH_BYTES = 2**21
SEGMENT_WORD_COUNT = 8


def iterate_selection_texts(bits: np.ndarray, ids: Sequence[str], separator: str) -> Iterator[str]:
    """Yield the joined `ids` of each row of `bits`.

    Neighbours on a front differ in few bits, so a row rebuilds only the segments that differ
    from the row before it. A segment is joined from the memoised texts of its bytes.
    """
    word_count = min(SEGMENT_WORD_COUNT, bits.shape[1])
    segment_count = -(-bits.shape[1] // word_count)
    byte_count = 8 * word_count * segment_count
    key_offsets = 256 * np.arange(byte_count).reshape(segment_count, -1)
    byte_texts, is_cached = np.empty(256 * byte_count, object), np.zeros(256 * byte_count, bool)
    segment_texts, batch_size = [""] * segment_count, max(1, MAX_BATCH_BYTES // byte_count)
    # Row 0 holds the last row of the previous batch; the padding stays zero.
    words = np.zeros((min(batch_size, len(bits)) + 1, word_count * segment_count), np.int64)
    for first_row in range(0, len(bits), batch_size):
        batch = bits[first_row : first_row + batch_size]
        words[0], words[1 : len(batch) + 1, : bits.shape[1]] = words[-1], batch
        segments = words[: len(batch) + 1].reshape(-1, segment_count, word_count)
        is_changed = (segments[1:] != segments[:-1]).any(axis=2)
        segment_indices = is_changed.nonzero()[1]
        octets = segments[1:][is_changed].view(np.uint8)
        keys = (octets + key_offsets[segment_indices])[octets != 0]
        new_keys = np.unique(keys[~is_cached[keys]])
        is_cached[new_keys] = True
        for key in new_keys.tolist():
            group = ids[key // 256 * 8 : key // 256 * 8 + 8]
            byte_texts[key] = separator.join([x for bit, x in enumerate(group) if key >> bit & 1])
        texts, start = byte_texts[keys].tolist(), 0
        ends = np.count_nonzero(octets, axis=1).cumsum().tolist()
        changes = zip(segment_indices.tolist(), ends, strict=True)
        for change_count in is_changed.sum(axis=1).tolist():
            for segment_index, end in islice(changes, change_count):
                segment_texts[segment_index], start = separator.join(texts[start:end]), end
            yield separator.join(filter(None, segment_texts))
