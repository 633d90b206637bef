"""Selections as rows of 64-bit words."""

import numpy as np

from moportfolio.core.kernels import compile_inline


def count_words(items: int) -> int:
    """The words that hold `items` bits."""
    return (items + 63) // 64


def unpack_bits(bits: np.ndarray, items: int) -> np.ndarray:
    """Turn words into booleans along the last axis."""
    return np.unpackbits(bits.view(np.uint8), axis=-1, count=items, bitorder="little").view(bool)


def pack_bits(selections: np.ndarray) -> np.ndarray:
    """Turn rows of booleans into rows of words."""
    rows, items = selections.shape
    packed = np.zeros((rows, 8 * count_words(items)), np.uint8)
    packed[:, : (items + 7) // 8] = np.packbits(selections, axis=1, bitorder="little")
    return packed.view(np.int64)


def count_set_bits(bits: np.ndarray) -> np.ndarray:
    """Return the number of selected items in each row of words."""
    return np.asarray(np.bitwise_count(bits.view(np.uint64)).sum(axis=-1, dtype=np.int64))


@compile_inline
def has_bit(bits: np.ndarray, item: int) -> bool:
    """Whether `item` is selected."""
    return (bits[item >> 6] >> (item & 63)) & 1 == 1


@compile_inline
def toggle_bit(bits: np.ndarray, item: int) -> None:
    """Select `item` if it is not selected, and the reverse."""
    bits[item >> 6] ^= 1 << (item & 63)


@compile_inline
def set_bit(bits: np.ndarray, item: int) -> None:
    """Select `item`."""
    bits[item >> 6] |= 1 << (item & 63)


@compile_inline
def find_next_difference(left: np.ndarray, right: np.ndarray, item: int) -> int:
    """The first item from `item` on in which two selections differ, or -1."""
    while item >> 6 < len(left):
        rest = (left[item >> 6] ^ right[item >> 6]) >> (item & 63)
        if rest != 0:
            while rest & 1 == 0:
                rest >>= 1
                item += 1
            return item
        item = (item | 63) + 1
    return -1
