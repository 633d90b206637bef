"""The part of a page's view from which each portfolio's outcomes and chances are drawn."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from moportfolio.analysis.decision import Decision
from moportfolio.analysis.risk import compute_outcome_statistics, compute_risk_profiles
from moportfolio.report import highlights, risk_text, tables, text
from moportfolio.report.series import encode_floats
from moportfolio.report.units import get_unit

MAX_ROW_COUNT = 1000  # each row takes a pass over all fresh draws
_BIN_SCALE = 10_000


def build_risk_view(
    decision: Decision, bits: np.ndarray, featured_rows: Sequence[int]
) -> dict[str, Any] | None:
    """Return each uncertain total's distribution, and the chances, for each row of `bits`."""
    instance, names = decision.front.instance, text.get_display_names(decision.front.instance)
    if not any(decision.risk_profiles):
        return None
    statistics, probabilities = compute_outcome_statistics(instance, bits)
    views = []
    for profiles in zip(*compute_risk_profiles(instance, bits, featured_rows), strict=True):
        name = profiles[0].column
        decimals, unit = text.get_display_decimals(instance.columns[name]), get_unit(instance, name)
        contributors = {
            row: [
                (project, names[project], amount, text.format_total(instance, name, amount))
                for project, amount in profiles[row].contributors
            ]
            for row in featured_rows
        }
        views.append(
            {
                "name": risk_text.format_outcome_name(instance, name),
                "statistics": [
                    encode_floats(values, decimals) | unit._asdict()
                    for values in statistics[name].values()
                ],
                "extents": [(x.bin_edges[0], x.bin_edges[-1]) for x in profiles],
                "bins": [[round(_BIN_SCALE * share) for share in x.bin_shares] for x in profiles],
                "contributors": contributors,
            }
        )
    # Rounding up keeps a threshold on the shown chance safe.
    chances = [
        {"name": risk_text.format_chance_name(limit), "sense": "min", "suffix": "%"}
        | encode_floats(np.ceil(np.round(1000 * probabilities[label], 6)) / 10, 1)
        for label, limit in risk_text.find_risky_limits(instance, probabilities).items()
    ]
    return {
        "sentences": risk_text.list_risk_sentences(decision),
        "overruns": tables.encode_table(highlights.build_overrun_table(decision)),
        "profiles": views,
        "chances": chances,
    }
