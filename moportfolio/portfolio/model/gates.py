"""Stage gates: the projects on whose success each alternative's amounts depend."""

from fractions import Fraction
from graphlib import CycleError, TopologicalSorter

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.values import is_number
from moportfolio.portfolio.model.calendar import has_baseline
from moportfolio.portfolio.model.variables import Variables, find_label
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import locate_errors

MAX_GATE_SIZE = 100  # projects on whose success one depends; a chain takes its length squared

type Gate = dict[int, Fraction]  # a project's index to its probability of success, if below 1


def read_gates(
    document: Document, variables: Variables, correlated_groups: list[tuple[int, ...]]
) -> dict[int, Gate]:
    """Return the gate of each alternative that has one, with those of its predecessors merged in.

    `correlated_groups` holds the indices of projects whose successes are not independent.
    """
    entries = [x for x in enumerate(document.get("rules", ())) if x[1].get("if_succeeds")]
    if not entries:
        return {}
    reader = _GateReader(document, variables, correlated_groups)
    rules: dict[str, list[tuple[int, Document]]] = {}
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for index, entry in entries:
        # `read_rules` reports a rule with unknown ids or the wrong keys.
        if (ids := [entry.get("project"), *_list_members(entry)]) and reader.has_projects(ids):
            rules.setdefault(entry["project"], []).append((index, entry))
            sorter.add(*ids)
    try:
        order = list(sorter.static_order())
    except CycleError as error:
        cycle = " -> ".join(map(quote_text, error.args[1]))
        raise InputError(
            f'the "if_succeeds" rules form a cycle: {cycle}. Remove one of these rules.'
        ) from None
    for index, entry in (rule for project_id in order for rule in rules.get(project_id, ())):
        with locate_errors(document, ("rules", index)):
            reader.add_rule(entry)
    return reader.gates


def _list_members(entry: Document) -> list[str]:
    return list(entry.get("requires") or entry.get("after") or ())


class _GateReader:
    def __init__(
        self, document: Document, variables: Variables, correlated_groups: list[tuple[int, ...]]
    ) -> None:
        self._alternatives, self._groups = variables.alternatives, list(map(set, correlated_groups))
        self._indices: dict[str, list[int]] = {}
        for index, alternative in enumerate(variables.alternatives):
            self._indices.setdefault(alternative.row["id"], []).append(index)
        self._linked_ids = {
            end
            for link in document.get("links", ())
            if any(is_number(x) and x for key, x in link.items() if key != "within")
            for end in link["between"]
        }
        self.gates: dict[int, Gate] = {}

    def has_projects(self, ids: list[str | None]) -> bool:
        return len(ids) > 1 and all(project_id in self._indices for project_id in ids)

    def add_rule(self, entry: Document) -> None:
        """Add a rule, after those of its predecessors."""
        project_id = entry["project"]
        gate: Gate = {}
        for member in _list_members(entry):
            gate |= self._read_predecessor(member)
        indices = self._indices[project_id]
        if "option" in entry:
            options = {self._alternatives[index].option: index for index in indices}
            indices = [options[find_label("option", entry["option"], options)]]
        for index in indices:
            project_index, _, _, row = self._alternatives[index]
            if project_id in self._linked_ids or any(map(has_baseline, row.values())):
                raise InputError(
                    f'{quote_text(project_id)} has a link or an "until_start" amount, which cannot '
                    'depend on a stage gate. Remove it, or remove "if_succeeds".'
                )
            merged = self.gates.get(index, {}) | gate
            if len(merged) > MAX_GATE_SIZE:
                raise InputError(
                    f"{quote_text(project_id)} depends on the success of more than "
                    f"{MAX_GATE_SIZE} projects. Merge some of the stages."
                )
            chain = {*merged, *[project_index] * bool(_list_probabilities(row))}
            if any(len(chain & group) > 1 for group in self._groups):
                raise InputError(
                    f"the stages of {quote_text(project_id)} have correlated successes. Give each "
                    "its probability once the earlier ones succeed, and remove the correlation."
                )
            if merged:
                self.gates[index] = merged

    def _read_predecessor(self, project_id: str) -> Gate:
        indices = self._indices[project_id]
        stated = [_list_probabilities(self._alternatives[index].row) for index in indices]
        gates = [self.gates.get(index, {}) for index in indices]
        if len(stated[0]) > 1 or stated.count(stated[0]) + gates.count(gates[0]) < 2 * len(indices):
            raise InputError(
                f"{quote_text(project_id)} has several probabilities of success, over its columns "
                "or options. Give it one, or split it into projects."
            )
        if not (stated[0] or gates[0]):
            raise InputError(
                f'{quote_text(project_id)} has no probability of success. Give it a "probability", '
                'as in "benefit": {"likely": 0, "probability": 0.3}, or remove "if_succeeds".'
            )
        project_index = self._alternatives[indices[0]].project_index
        return gates[0] | (
            {project_index: chance} if (chance := min(stated[0], default=Fraction(1))) < 1 else {}
        )


def _list_probabilities(row: Document) -> set[Fraction]:
    """Return the probabilities of the row's estimates, or else its own column of that name."""
    stated = {x["probability"] for x in row.values() if isinstance(x, dict) and "probability" in x}
    if not stated and is_number(value := row.get("probability")) and 0 <= value <= 1:
        stated = {value}
    return set(map(Fraction, stated))
