"""Names for the variables of an exported model."""

from collections.abc import Iterable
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


def describe_variables(instance: Instance) -> list[dict[str, Any]]:
    """Return each variable's project `id`, and its `option` and `start` where it has them."""
    variables = instance.variables
    return [
        {"id": instance.ids[project]} | variables.get_choice(index).to_dict()
        for index, project in enumerate(variables.project_indices.tolist())
    ]


def list_variable_labels(instance: Instance) -> list[str]:
    """Return unique labels: the id if a project has one variable, else "id@option@start"."""
    variables, registry = instance.variables, NameRegistry(instance.ids)
    return [
        entry["id"]
        if len(variables.get_range(project)) == 1
        else registry.register_name("@".join(map(format_cell, entry.values())))
        for project, entry in zip(
            variables.project_indices, describe_variables(instance), strict=True
        )
    ]
