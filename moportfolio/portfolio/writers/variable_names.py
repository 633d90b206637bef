"""Names for the variables of an exported model."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any

from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.instance import Instance


class NameRegistry:
    """Hands out names that differ from one another and from `reserved`."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self._taken = set(reserved)
        self._counters: dict[str, count[int]] = {}

    def register_name(self, preferred: str) -> str:
        """Return `preferred`, with a number appended if it is taken."""
        name = preferred
        while name in self._taken:
            name = f"{preferred}_{next(self._counters.setdefault(preferred, count(2)))}"
        self._taken.add(name)
        return name


def create_valid_names(
    labels: Sequence[str], sanitize: Callable[[str], str], reserved: Iterable[str] = ()
) -> list[str]:
    """Return distinct names. A label that is valid keeps its name, at its first occurrence."""
    reserved = set(reserved)
    unclaimed = {label for label in labels if sanitize(label) == label} - reserved
    registry, names = NameRegistry(unclaimed | reserved), []
    for label in labels:
        names.append(label if label in unclaimed else registry.register_name(sanitize(label)))
        unclaimed.discard(label)
    return names


def describe_variables(instance: Instance) -> list[dict[str, Any]]:
    """Return each variable's project `id`, and its `option`, `start` and `quantity` if any.

    A binary digit of a quantity has `adds` in place of `quantity`.
    """
    variables = instance.variables
    entries = [
        {"id": instance.ids[project]} | variables.get_choice(index).to_dict()
        for index, project in enumerate(variables.project_indices.tolist())
    ]
    for entry in entries[variables.choice_count :]:
        entry["adds"] = entry.pop("quantity")
    return entries


def list_variable_labels(instance: Instance) -> list[str]:
    """Return unique labels: the id if a project has one variable, else "id@option@start"."""
    entries, registry = describe_variables(instance), NameRegistry(instance.ids)
    counts = Counter(entry["id"] for entry in entries)
    return [
        entry["id"]
        if counts[entry["id"]] == 1
        else registry.register_name(
            "@".join("plus" * (key == "adds") + format_cell(value) for key, value in entry.items())
        )
        for entry in entries
    ]
