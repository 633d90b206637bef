"""Links between projects, and their expansion to pairs of choices."""

from collections.abc import Callable
from itertools import chain

import numpy as np

from moportfolio.core.errors import InputError, format_unknown_name
from moportfolio.formats.values import Number, describe_non_number, describe_value, is_number
from moportfolio.portfolio.model.integers import convert_to_units, widen_integers
from moportfolio.portfolio.model.variables import Variables
from moportfolio.portfolio.schema.amounts import MAX_PERIOD_COUNT
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import Location, create_input_error

MAX_VARIABLE_LINK_COUNT = 2_000_000


class Links:
    """The distinct linked pairs, lower index first, with their amounts by column.

    Args:
        document: The validated document.
        variables: Of the document.
        get_project_index: Returns the index of an id, or reports it at a location.
        list_columns: Returns the columns that a link may change.
    """

    def __init__(
        self,
        document: Document,
        variables: Variables,
        get_project_index: Callable[[str, Location], int],
        list_columns: Callable[[], list[str]],
    ) -> None:
        self._document, self._variables = document, variables
        self._get_project_index = get_project_index
        # By column, and then by the largest distance between the starts: (pair index, amount).
        self._amounts: dict[str, dict[int, list[tuple[int, Number]]]] = {}
        self.project_ends = self._read_links(list_columns() if document.get("links") else [])
        self.ends, self._project_link_indices = self._expand_links()

    def has_column(self, name: str) -> bool:
        return name in self._amounts

    def compute_amounts(self, name: str) -> tuple[np.ndarray, int]:
        """Return the amount of each row of `ends`, as numerators and their denominator."""
        groups = self._amounts[name]
        units, denominator = convert_to_units([x for group in groups.values() for _, x in group])
        units = widen_integers(units, len(units))
        distances = np.abs(np.diff(self._variables.start_indices[self.ends], axis=1))[:, 0]
        amounts, first = np.zeros(len(self.ends), units.dtype), 0
        for max_distance, group in groups.items():
            pair_sums = np.zeros(len(self.project_ends), units.dtype)
            np.add.at(pair_sums, [index for index, _ in group], units[first : first + len(group)])
            amounts += pair_sums[self._project_link_indices] * (distances <= max_distance)
            first += len(group)
        return amounts, denominator

    def _read_links(self, columns: list[str]) -> np.ndarray:
        pair_indices: dict[tuple[int, int], int] = {}
        # Projects may have a column named "within", to which a link then adds.
        reserved = ("between",) if "within" in columns else ("between", "within")
        for index, link in enumerate(self._document.get("links", ())):
            location = ("links", index)
            pair = self._read_link_ends(link["between"], location)
            pair_index = pair_indices.setdefault(pair, len(pair_indices))
            max_distance = MAX_PERIOD_COUNT
            if "within" in reserved and link.get("within") is not None:
                max_distance = self._read_distance(link["within"], (*location, "within"))
            for key, amount in link.items():
                if key in reserved or (key == "name" and not is_number(amount)):
                    continue
                if key not in self._amounts and key not in (*columns, "name"):
                    error_message = format_unknown_name("column", key, [*columns, "name"])
                    raise create_input_error(self._document, location, error_message)
                if not is_number(amount):
                    error_message = describe_non_number(amount)
                    raise create_input_error(self._document, (*location, key), error_message)
                groups = self._amounts.setdefault(key, {})
                groups.setdefault(max_distance, []).append((pair_index, amount))
        ends = np.fromiter(chain.from_iterable(pair_indices), np.int64, 2 * len(pair_indices))
        return ends.reshape(-1, 2)

    def _read_distance(self, value: object, location: Location) -> int:
        if not (is_number(value) and value >= 0 and value == int(value)):
            error_message = f"found {describe_value(value)}. Give a whole number of periods from 0."
            raise create_input_error(self._document, location, error_message)
        return min(int(value), MAX_PERIOD_COUNT)

    def _read_link_ends(self, ids: list[str], location: Location) -> tuple[int, int]:
        if len(ids) != 2:
            error_message = (
                f'"between" needs two ids and has {len(ids)}. Write one link for each pair.'
            )
            raise create_input_error(self._document, location, error_message)
        first = self._get_project_index(ids[0], location)
        second = self._get_project_index(ids[1], location)
        if first == second:
            error_message = (
                "a project cannot be linked to itself. "
                "Name two different projects, or add the amount to the project's own."
            )
            raise create_input_error(self._document, location, error_message)
        return (first, second) if first < second else (second, first)

    def _expand_links(self) -> tuple[np.ndarray, np.ndarray]:
        """Return every pair of variables of linked projects, and each pair's project link."""
        ends, offsets = self.project_ends, self._variables.offsets
        if self._variables.is_identity:
            return ends, np.arange(len(ends))
        sizes = np.diff(offsets)[ends]
        pair_counts = sizes.prod(axis=1)
        if pair_counts.sum() > MAX_VARIABLE_LINK_COUNT:
            raise InputError(
                f"the links join {pair_counts.sum():,} pairs of options and starts, and an "
                f"instance has at most {MAX_VARIABLE_LINK_COUNT:,}. Use fewer links or starts."
            )
        link_indices = np.arange(len(ends)).repeat(pair_counts)
        ranks = np.arange(len(link_indices)) - (pair_counts.cumsum() - pair_counts)[link_indices]
        within_projects = np.stack(np.divmod(ranks, sizes[link_indices, 1]), axis=1)
        return offsets[ends[link_indices]] + within_projects, link_indices
