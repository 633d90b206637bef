"""Random instances of the standard multi-objective integer programs, as models of variables."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from moportfolio.formats.values import Sense
from moportfolio.portfolio.schema.document import Document, validate_entry_count
lazy from moportfolio.portfolio.readers.models.linear_model import (
    LinearModel,
    LinearObjective,
    build_model_document,
)

_CUSTOMERS_PER_FACILITY = 3
_AGENT_COUNT = 5
_MAX_VALUE = 10  # of a general integer variable
_MAX_DENSE_ROW_COUNT = 100


class _Rows(NamedTuple):
    """A block of rows, which are named `prefix` and a number."""

    prefix: str
    matrix: sparse.sparray | np.ndarray
    lower: np.ndarray | float = -np.inf
    upper: np.ndarray | float = np.inf


def _build_document(
    names: list[str],
    costs: np.ndarray,
    blocks: Sequence[_Rows],
    sense: Sense = "min",
    max_value: int = 1,
) -> Document:
    counts = [block.matrix.shape[0] for block in blocks]
    pairs = list(zip(blocks, counts, strict=True))
    model = LinearModel(
        names,
        np.zeros(len(names)),
        np.full(len(names), max_value),
        [LinearObjective(f"z{number}", sense, row) for number, row in enumerate(costs, 1)],
        [f"{block.prefix}{index + 1}" for block, count in pairs for index in range(count)],
        sparse.vstack([sparse.csr_array(block.matrix) for block in blocks], "csr"),
        np.concatenate([np.full(count, block.lower, float) for block, count in pairs]),
        np.concatenate([np.full(count, block.upper, float) for block, count in pairs]),
    )
    model.matrix.eliminate_zeros()
    return build_model_document(model)


def _list_names(prefix: str, *shape: int) -> list[str]:
    validate_entry_count("projects", int(np.prod(shape)))
    return [prefix + "_".join(str(index + 1) for index in key) for key in np.ndindex(shape)]


def _build_grid_sums(row_count: int, column_count: int) -> tuple[sparse.sparray, sparse.sparray]:
    """Return the matrices that sum each row, and each column, of a flattened grid of variables."""
    return (
        sparse.kron(sparse.eye_array(row_count), np.ones((1, column_count)), "csr"),
        sparse.kron(np.ones((1, row_count)), sparse.eye_array(column_count), "csr"),
    )


def _build_incidence(subsets: Sequence[np.ndarray], element_count: int) -> sparse.csr_array:
    """Return the (len(subsets), element_count) matrix with a 1 for each member of each subset."""
    offsets = np.cumsum([0, *map(len, subsets)])
    entries = (np.ones(offsets[-1]), np.concatenate(subsets), offsets)
    return sparse.csr_array(entries, (len(subsets), element_count))


def _build_assignment(rng: np.random.Generator, size: int, objective_count: int) -> Document:
    """`size` agents and `size` tasks, with costs of 1 to 20."""
    names = _list_names("x", size, size)
    agents, tasks = _build_grid_sums(size, size)
    costs = rng.integers(1, 21, (objective_count, len(names)))
    return _build_document(names, costs, [_Rows("agent", agents, 1, 1), _Rows("task", tasks, 1, 1)])


def _build_set_covering(rng: np.random.Generator, size: int, objective_count: int) -> Document:
    """`size` subsets, and a fifth as many elements, each in 2 to 20 subsets."""
    counts = np.minimum(rng.integers(2, 21, max(2, size // 5)), size)
    rows = _build_incidence([rng.choice(size, count, replace=False) for count in counts], size)
    costs = rng.integers(1, 101, (objective_count, size))
    return _build_document(_list_names("x", size), costs, [_Rows("element", rows, lower=1)])


def _build_set_partitioning(rng: np.random.Generator, size: int, objective_count: int) -> Document:
    """`size` subsets of up to five nearby elements. A singleton of each element is among them."""
    element_count = min(size, max(4, round(1.5 * size**0.5)))
    window = min(element_count, 10)
    subsets = list(np.arange(element_count)[:, None])
    for _ in range(size - element_count):
        offsets = rng.choice(window, min(window, rng.integers(2, 6)), replace=False)
        subsets.append((rng.integers(element_count) + offsets) % element_count)
    rows = _build_incidence(subsets, element_count).T
    costs = 30 + rng.integers(1, 41, (objective_count, size)) * list(map(len, subsets))
    return _build_document(_list_names("x", size), costs, [_Rows("element", rows, 1, 1)])


def _build_facility_location(rng: np.random.Generator, size: int, objective_count: int) -> Document:
    """`size` facilities without capacities, and three times as many customers."""
    customer_count = _CUSTOMERS_PER_FACILITY * size
    names = _list_names("y", size) + _list_names("x", customer_count, size)
    customers, facilities = _build_grid_sums(customer_count, size)
    pair_count = customer_count * size
    costs = np.hstack(
        [
            rng.integers(10 * size, 100 * size, (objective_count, size), endpoint=True),
            rng.integers(1, 101, (objective_count, pair_count)),
        ]
    )
    served = sparse.hstack([sparse.csr_array((customer_count, size)), customers])
    opened = sparse.hstack([-facilities.T, sparse.eye_array(pair_count)])
    blocks = [_Rows("customer", served, 1, 1), _Rows("open", opened, upper=0)]
    return _build_document(names, costs, blocks)


def _build_generalised_assignment(
    rng: np.random.Generator, size: int, objective_count: int
) -> Document:
    """`size` jobs and five agents, whose capacities admit the round-robin assignment."""
    names = _list_names("x", size, _AGENT_COUNT)
    jobs, agents = _build_grid_sums(size, _AGENT_COUNT)
    weights = rng.integers(5, 26, (size, _AGENT_COUNT))
    loads = [weights[index::_AGENT_COUNT, index].sum() for index in range(_AGENT_COUNT)]
    capacities = np.maximum(weights.sum(axis=0) * 4 // (5 * _AGENT_COUNT), loads)
    costs = rng.integers(10, 51, (objective_count, len(names)))
    blocks = [_Rows("job", jobs, 1, 1), _Rows("agent", agents * weights.ravel(), upper=capacities)]
    return _build_document(names, costs, blocks)


def _build_general_integer(rng: np.random.Generator, size: int, objective_count: int) -> Document:
    """`size` variables of 0 to 10, and half as many dense rows with mixed signs."""

    def sample_matrix(row_count: int, sign_probabilities: list[float]) -> np.ndarray:
        shape = (row_count, size)
        return rng.integers(1, 101, shape) * rng.choice([-1, 0, 1], shape, p=sign_probabilities)

    rows = sample_matrix(min(max(1, size // 2), _MAX_DENSE_ROW_COUNT), [0.1, 0.1, 0.8])
    bounds = np.floor(rng.uniform(0.5, 1.5, len(rows)) * np.maximum(rows.sum(axis=1), 100))
    costs = sample_matrix(objective_count, [0.2, 0, 0.8])
    blocks = [_Rows("row", rows, upper=bounds)]
    return _build_document(_list_names("x", size), costs, blocks, "max", _MAX_VALUE)


INTEGER_FAMILIES: dict[str, Callable[[np.random.Generator, int, int], Document]] = {
    "assignment": _build_assignment,
    "set-covering": _build_set_covering,
    "set-partitioning": _build_set_partitioning,
    "facility-location": _build_facility_location,
    "generalised-assignment": _build_generalised_assignment,
    "general-integer": _build_general_integer,
}
