"""Results and instances as JSON, with every decimal written exactly."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from functools import cache
from itertools import repeat
from json.encoder import encode_basestring_ascii
from typing import Any, NamedTuple, TextIO

import numpy as np

from moportfolio.core.bitsets import pack_bits
from moportfolio.core.version import __version__
from moportfolio.portfolio.model.digest import compute_model_digest
from moportfolio.portfolio.model.variables import Choice
from moportfolio.portfolio.writers.selection_text import iterate_selection_texts
lazy from moportfolio.portfolio.model.instance import Instance
lazy from moportfolio.portfolio.results.front import Front

FORMAT = 1
SAMPLING_NOTE = (
    "Tails, and so the status and the gaps, hold for the drawn scenarios. "
    "Distributions and violation probabilities come from fresh draws."
)
_encode_without_decimals = json.JSONEncoder(check_circular=False).encode


class PortfolioText(NamedTuple):
    """A portfolio's parts, encoded for output."""

    projects: str  # the items of a JSON list
    totals: tuple[str, ...]
    schedule: str | None  # the items of a JSON object; None if the instance has no choices


def format_plain_number(number: Decimal) -> str:
    """Return every digit of `number`, with no exponent and no trailing zeros."""
    # Decimal.normalize would round to 28 digits.
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def iterate_portfolio_texts(
    front: Front, encode_text: Callable[[str], str], quote: str = '"'
) -> Iterator[PortfolioText]:
    """Yield each portfolio, with ids and labels encoded by `encode_text` and keys in `quote`.

    Each id is encoded once, since a front can name it 50,000 times.
    """
    instance, variables = front.instance, front.instance.variables
    totals = [
        map(format_plain_number, front.totals(name))
        if column.denominator > 1
        else map(str, front.units[name].tolist())
        for name, column in instance.columns.items()
    ]
    ids = list(map(encode_text, instance.ids))
    ids = [ids[index] for index in variables.project_indices.tolist()]
    schedules: Iterator[str | None] = repeat(None)
    bits = front.bits

    @cache
    def format_choice(choice: Choice) -> str:
        return ",".join(
            f"{quote}{key}{quote}:{encode_text(x) if isinstance(x, str) else encode_value(x)}"
            for key, x in choice.to_dict().items()
        )

    def format_schedule(row: np.ndarray) -> str:
        plan = instance.decode_plan(row).items()
        return ",".join(
            f"{encode_text(k)}:{{{format_choice(x)}}}" for k, x in plan if x != Choice()
        )

    if variables.has_increments:
        schedules, bits = map(format_schedule, bits), bits & pack_bits(variables.is_choice[None])
    elif variables.has_choices:
        bodies = [format_choice(variables.get_choice(index)) for index in range(len(variables))]
        entries = [body and f"{id_}:{{{body}}}" for id_, body in zip(ids, bodies, strict=True)]
        has_entry = np.zeros(64 * front.bits.shape[1], bool)
        has_entry[: len(entries)] = list(map(bool, entries))
        mask = np.packbits(has_entry, bitorder="little").view(np.int64)
        schedules = iterate_selection_texts(front.bits & mask, entries, ",")
    projects = iterate_selection_texts(bits, ids, ",")
    return map(PortfolioText, projects, zip(*totals, strict=True), schedules, strict=False)


def write_front_json(front: Front, stream: TextIO, analysis: Mapping[str, Any]) -> None:
    """Write `front` to `stream`, one portfolio to a line, and then the keys of `analysis`."""
    stream.write("{\n")
    for key, value in _build_header(front).items():
        stream.write(f"  {encode_value(key)}: {encode_value(value)},\n")
    stream.write('  "portfolios": [')
    keys = [f"{encode_value(column)}: " for column in front.instance.columns]
    is_uncertain = bool(front.distributions.statistics)
    for index, text in enumerate(iterate_portfolio_texts(front, encode_basestring_ascii)):
        stream.write(f'{"," if index else ""}\n    {{"projects": [')
        stream.write(text.projects)
        line = f'], "totals": {{{", ".join(map(str.__add__, keys, text.totals, strict=True))}}}'
        if text.schedule is not None:
            line += f', "schedule": {{{text.schedule}}}'
        if is_uncertain:
            portfolio = front[index]
            line += f', "distribution": {encode_value(portfolio.distribution)}'
            line += (
                f', "violation_probabilities": {encode_value(portfolio.violation_probabilities)}'
            )
        stream.write(line + "}")
    stages = [
        {"name": stage.name, "seconds": round(stage.seconds, 6), "points": int(stage.points)}
        for stage in front.stages
    ]
    # JSON has no infinity, which a time limit may be.
    settings = {
        key: None if setting == math.inf else setting for key, setting in front.settings.items()
    }
    rest = {"stages": stages, **analysis, "settings": settings, **build_provenance(front.instance)}
    stream.write(f"\n  ],\n{_format_entries(rest)}\n}}\n")


def build_provenance(instance: Instance) -> dict[str, Any]:
    """Return the `version` that made a result, and its `source`."""
    source = instance.source
    skipped = [{"row": entry.row, "reason": entry.reason} for entry in source.skipped]
    return {"version": __version__, "source": vars(source) | {"skipped": skipped}}


def write_json(document: Mapping[str, Any], stream: TextIO) -> None:
    """Write `document` to `stream` with one key to a line, and one item of a list to a line."""
    stream.write(f"{{\n{_format_entries(document)}\n}}\n")


def encode_value(value: object) -> str:
    """Like json.dumps, which cannot write a Decimal as a number."""
    if isinstance(value, str):
        return encode_basestring_ascii(value)
    if type(value) is int:
        return str(value)
    if isinstance(value, Decimal):
        return format_plain_number(value)
    if not isinstance(value, dict | list | tuple):
        return _encode_without_decimals(value.item() if isinstance(value, np.generic) else value)
    try:
        return _encode_without_decimals(value)  # in C, and many times faster
    except TypeError:
        if isinstance(value, dict):
            items = (f"{encode_value(key)}: {encode_value(item)}" for key, item in value.items())
            return f"{{{', '.join(items)}}}"
        return f"[{', '.join(map(encode_value, value))}]"


def _format_entries(document: Mapping[str, Any]) -> str:
    entries = []
    for key, value in document.items():
        if isinstance(value, list) and value and key != "periods":
            text = "[\n    " + ",\n    ".join(map(encode_value, value)) + "\n  ]"
        else:
            text = encode_value(value)
        entries.append(f"  {encode_value(key)}: {text}")
    return ",\n".join(entries)


def _build_header(front: Front) -> dict[str, Any]:
    instance, diagnosis = front.instance, front.diagnosis
    sampling = {
        "sample_count": instance.scenario_count,
        "seed": instance.seed,
        "note": SAMPLING_NOTE,
    }
    optional = {
        "kind": instance.is_model and "model",
        "bounds": front.bounds,
        "periods": instance.periods,
        "sampling": instance.is_sampled and sampling,
        "reference": front.reference,
        "conflict": front.conflict,
        "remedies": front.remedies,
        "remedy_edits": diagnosis and [remedy.to_edits() for remedy in diagnosis.remedies],
        "rounded": front.rounded,
        "interrupted": front.interrupted,
        "omitted_count": front.omitted_count,
        "model_sha256": not instance.is_placeholder and compute_model_digest(instance),
    } | (front.saved.header if front.saved else {})
    return {
        "format": FORMAT,
        "status": front.status.value,
        "gap": front.gap,
        "relative_gap": front.relative_gap,
        "objectives": instance.objectives,
        **{key: value for key, value in optional.items() if value},
    }
