"""Reads a saved JSON result back into a `Front`."""

import math
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from itertools import batched, chain, compress, pairwise, repeat, starmap

import numpy as np

from moportfolio.core.bitsets import count_set_bits, count_words
from moportfolio.core.errors import InputError, format_quoted_list, quote_text
from moportfolio.core.status import Status
from moportfolio.formats.content import FilePath, prefix_error_path, read_bytes
from moportfolio.formats.json_loading import load_json
from moportfolio.formats.tabular.table import Skipped
from moportfolio.formats.values import Number
from moportfolio.portfolio.model.digest import compute_model_digest
from moportfolio.portfolio.model.instance import Column, Instance, validate_instance
from moportfolio.portfolio.model.integers import convert_fraction, convert_to_units
from moportfolio.portfolio.model.variables import Choice
from moportfolio.portfolio.results.distributions import Distributions
from moportfolio.portfolio.results.front import Front, SavedResult, Stage, find_sorted_nondominated
from moportfolio.portfolio.results.streaming import parse_result_lines
from moportfolio.portfolio.results.verification import (
    compute_exact_totals,
    find_violated_constraints,
)
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.result import validate_result
from moportfolio.portfolio.schema.source import Source

MIN_STREAMED_BYTES, MAX_STREAMED_BYTES = 2**24, 4_000_000_000  # of a result as solve wrote it
MAX_RESULT_BYTES = 500_000_000  # of one in any other layout
MAX_RESULT_VALUES = 40_000_000
_ENCODING_BATCH_SIZE = 2**12  # portfolios
_SIZE_ADVICE = "Solve with a tolerance, which returns fewer portfolios."
_MISMATCH_ADVICE = "Pass the instance that was solved, with the same input options."
_HEADER_KEYS = ("sampling", "remedy_edits", "model_sha256")


def read_result(path: FilePath, instance: Instance | None = None) -> Front:
    """Read the front in a JSON result, of this version or an earlier one.

    Args:
        path: The file.
        instance: The instance that was solved. With it, every portfolio's feasibility and totals
            are verified again, and the front can be analysed and reported.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError("read_result takes the path of a JSON result, and then its instance.")
    if instance is not None:
        validate_instance("read_result", instance)
    with prefix_error_path(path):
        result = _parse_result(path)
        if bool(result["portfolios"]) == (result["status"] in (Status.INFEASIBLE, Status.UNKNOWN)):
            raise InputError(
                f'the status "{result["status"]}" contradicts the {len(result["portfolios"]):,} '
                "portfolios. Restore the file as solve wrote it."
            )
        return _load_alone(result) if instance is None else _load_verified(result, instance)


def _parse_result(path: FilePath) -> Document:
    if os.path.isfile(path) and MIN_STREAMED_BYTES < os.path.getsize(path) <= MAX_STREAMED_BYTES:
        with suppress(OSError), open(path, "rb") as stream:  # `read_bytes` reports an OSError.
            if result := parse_result_lines(stream):
                return result
    data = load_json(
        read_bytes(path, MAX_RESULT_BYTES, _SIZE_ADVICE),
        exact=True,
        max_values=MAX_RESULT_VALUES,
        max_containers=MAX_RESULT_VALUES,
        size_advice=_SIZE_ADVICE,
    )
    return validate_result(data)


def _load_alone(result: Document) -> Front:
    """Stand in for the instance with one that has the result's ids and choices."""
    portfolios = result["portfolios"]
    names = dict.fromkeys([*result["objectives"], *(portfolios[0]["totals"] if portfolios else ())])
    instance = _build_placeholder(result)
    zeros = np.zeros(instance.variable_count, np.int64)
    units, columns = {}, {}
    for name in names:
        units[name], denominator = convert_to_units(_collect_values(portfolios, "totals", name))
        columns[name] = Column(zeros, zeros[:0], 0, denominator)
    first = portfolios[0] if portfolios else {}
    statistics = {}
    for name, keys in first.get("distribution", {}).items():
        entries = _collect_values(portfolios, "distribution", name)
        statistics[name] = {key: np.array([entry[key] for entry in entries]) for key in keys}
    probabilities = {
        label: np.array(_collect_values(portfolios, "violation_probabilities", label))
        for label in first.get("violation_probabilities", {})
    }
    instance = replace(instance, objectives=result["objectives"], columns=columns)
    bits = _encode_portfolios(portfolios, instance)
    return _create_front(result, instance, bits, units, Distributions(statistics, probabilities))


def _load_verified(result: Document, instance: Instance) -> Front:
    if result["objectives"] != instance.objectives:
        raise InputError(
            f"the result's objectives are {result['objectives']}, and the instance's are "
            f"{instance.objectives}. {_MISMATCH_ADVICE}"
        )
    seed = result.get("sampling", {}).get("seed", instance.seed)
    instance, portfolios = instance.resample(abs(seed)), result["portfolios"]
    bits = _encode_portfolios(portfolios, instance)
    if labels := find_violated_constraints(instance, bits):
        raise InputError(f"a portfolio breaks {labels[0]}. {_MISMATCH_ADVICE}")
    totals = compute_exact_totals(instance, instance.columns.values(), bits)
    front = _create_front(result, instance, bits, dict(zip(instance.columns, totals, strict=True)))
    for name in instance.columns:
        for number, (portfolio, total) in enumerate(
            zip(portfolios, front.totals(name), strict=True), 1
        ):
            stated = portfolio["totals"].get(name, None if name in instance.objectives else total)
            if stated != total:
                raise InputError(
                    f"portfolio {number} states {stated} for {quote_text(name)}, and the instance "
                    f"gives {total:f}. {_MISMATCH_ADVICE}"
                )
    if len(front) and find_sorted_nondominated(front.gains).tolist() != list(range(len(front))):
        raise InputError(
            "the portfolios are dominated, repeated or out of order. "
            "Restore the file as solve wrote it."
        )
    if _is_same_model(result, instance):
        return front
    # The portfolios are feasible, but the proof may have been for another model.
    status = Status.from_outcome(False, len(front) > 0)
    return Front(instance, status, bits, front.units, front.stages, settings=front.settings)


def _is_same_model(result: Document, instance: Instance) -> bool:
    """A result of version 0.1 has no model digest, but names its input file and options."""
    if "model_sha256" in result:
        return bool(result["model_sha256"] == compute_model_digest(instance))
    saved, source = result.get("source", {}), instance.source
    is_same_file = source.sha256 is not None and saved.get("sha256") == source.sha256
    return is_same_file and saved.get("options", ()) == source.options and not instance.is_edited


def _create_front(
    result: Document,
    instance: Instance,
    bits: np.ndarray,
    units: dict[str, np.ndarray],
    distributions: Distributions | None = None,
) -> Front:
    settings = {
        key: float(value) if isinstance(value, Decimal) else value
        for key, value in result.get("settings", {}).items()
    }
    if settings.get("time_limit", 0) is None:
        settings["time_limit"] = math.inf
    # An earlier version wrote no relative gap, but that of a complete front is 0.
    is_complete = result["status"] == Status.COMPLETE
    header = {key: result[key] for key in _HEADER_KEYS if key in result}
    return Front(
        instance,
        result["status"],
        bits,
        units,
        stages=tuple(Stage(**stage) for stage in result.get("stages", ())),
        gap=0 if is_complete else result.get("gap"),
        relative_gap=0 if is_complete else result.get("relative_gap"),
        bounds=result.get("bounds"),
        reference=result.get("reference"),
        rounded={name: Decimal(step) for name, step in result.get("rounded", {}).items()},
        interrupted=result.get("interrupted", False),
        omitted_count=result.get("omitted_count", 0),
        settings=settings,
        saved=SavedResult(
            result.get("conflict", ()), result.get("remedies", ()), header, distributions
        ),
    )


def _collect_values(portfolios: list[Document], key: str, name: str) -> list:
    for number, portfolio in enumerate(portfolios, 1):
        if name not in portfolio.get(key, ()):
            raise InputError(
                f'portfolio {number}: "{key}" lacks {quote_text(name)}. '
                "Restore the file as solve wrote it."
            )
    return [portfolio[key][name] for portfolio in portfolios]


def _encode_portfolios(portfolios: list[Document], instance: Instance) -> np.ndarray:
    variables = instance.variables
    projects = variables.project_indices[: variables.choice_count].tolist()
    indices = {
        (instance.ids[project_index], *variables.get_choice(index)): index
        for index, project_index in enumerate(projects)
    }
    project_indices = {key: index for index, key in enumerate(instance.ids)}
    increments: list[tuple[int, int]] = []  # (row, variable)

    def find_segment(row: int, key: str, choice: Choice) -> int:
        """Return the variable of a quantity within a segment, and record its increments."""
        is_known = variables.has_increments and key in project_indices
        found = variables.encode_choice(project_indices[key], choice) if is_known else []
        increments.extend((row, index) for index in found[1:])
        return found[0] if found else -1

    indices_by_id = {key[0]: index for key, index in indices.items() if key[1:] == Choice()}

    def find_variables(row: int, portfolio: Document) -> Iterable[int]:
        """Return the variable of each project, or -1 where the instance has none."""
        ids, schedule = portfolio["projects"], portfolio.get("schedule")
        if not schedule:
            return map(indices_by_id.get, ids, repeat(-1))
        entries = zip(ids, map(schedule.get, ids, repeat({})), strict=True)
        keys = [(key, x.get("option"), x.get("start"), x.get("quantity")) for key, x in entries]
        return [
            indices[x] if x in indices else find_segment(row, x[0], Choice(*x[1:])) for x in keys
        ]

    bits = np.zeros((len(portfolios), count_words(len(variables))), np.int64)
    for batch in batched(enumerate(portfolios), _ENCODING_BATCH_SIZE, strict=False):
        first, counts = batch[0][0], np.array([len(x["projects"]) for _, x in batch], np.int64)
        selected = np.fromiter(chain.from_iterable(starmap(find_variables, batch)), np.int64)
        rows = np.arange(first, first + len(batch)).repeat(counts)
        if len(unknown_rows := rows[selected < 0]):
            ids = portfolios[row := unknown_rows[0]]["projects"]
            unknown = list(compress(ids, selected[rows == row] < 0))
            raise InputError(
                f"portfolio {row + 1}: the instance lacks {format_quoted_list(unknown)}, or the "
                f"option, start or quantity given. {_MISMATCH_ADVICE}"
            )
        _set_bits(bits, rows, selected)
        if len(short := np.flatnonzero(count_set_bits(bits[first : first + len(batch)]) < counts)):
            raise InputError(
                f"portfolio {first + short[0] + 1}: a project is listed twice. "
                "Restore the file as solve wrote it."
            )
    _set_bits(bits, *np.array(increments, np.int64).reshape(-1, 2).T)
    return bits


def _set_bits(bits: np.ndarray, rows: np.ndarray, variables: np.ndarray) -> None:
    np.bitwise_or.at(bits.ravel(), rows * bits.shape[1] + (variables >> 6), 1 << (variables & 63))


def _build_placeholder(result: Document) -> Instance:
    portfolios = result["portfolios"]
    id_lists = [
        list(result.get("core_index", ())),
        *(portfolio["projects"] for portfolio in portfolios),
    ]
    projects: dict[str, Document] = {key: {"id": key} for key in _merge_orders(id_lists)}
    schedules = [portfolio["schedule"] for portfolio in portfolios if "schedule" in portfolio]
    entries = list(chain.from_iterable(map(dict.values, schedules)))
    fields = (map(dict.get, entries, repeat(key)) for key in Choice._fields)
    choices = zip(chain.from_iterable(schedules), *fields, strict=True)
    quantities: dict[tuple[str, object], list[Number]] = {}
    for key, option, start, quantity in dict.fromkeys(choices):
        if quantity is not None:
            quantities.setdefault((key, option), []).append(quantity)
        project = projects.setdefault(key, {"id": key})
        if option is not None and {"id": option} not in project.setdefault("options", []):
            project["options"].append({"id": option})
        if start is not None and start not in project.setdefault("starts", []):
            project["starts"].append(start)
    for (key, option), values in quantities.items():
        units, denominator = convert_to_units(values)
        step = convert_fraction(Fraction(math.gcd(*(units - units[0]).tolist()) or 1, denominator))
        owner = next(
            (x for x in projects[key].get("options", ()) if x["id"] == option), projects[key]
        )
        owner["quantity"] = {"min": min(values), "max": max(values), "step": step}
    # An instance has at least one project, which no portfolio needs to hold.
    document = {"objectives": {"count": "max"}, "projects": [*projects.values()] or [{"id": "-"}]}
    document |= {key: result[key] for key in ("periods", "kind") if key in result}
    source = result.get("source", {})
    skipped = tuple(Skipped(**entry) for entry in source.get("skipped", ()))
    instance = Instance.from_source(document, Source(**source | {"skipped": skipped}))
    return replace(instance, is_placeholder=True)


def _merge_orders(id_lists: list[list[str]]) -> Iterable[str]:
    """Return every id, in an order that agrees with each list if there is one."""
    ids = dict.fromkeys(chain.from_iterable(id_lists))
    if len(ids) == len(id_lists[0]):  # The core index lists every project, in the input's order.
        return ids
    sorter = TopologicalSorter[str](dict.fromkeys(ids, ()))
    for earlier, later in dict.fromkeys(chain.from_iterable(map(pairwise, id_lists))):
        sorter.add(later, earlier)
    try:
        return list(sorter.static_order())
    except CycleError:
        return ids
