"""Scenario probabilities, correlated groups, and Latin hypercube draws of the estimates."""

import zlib
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import ndtri

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.values import format_cell
from moportfolio.portfolio.model.integers import convert_to_units
from moportfolio.portfolio.model.matching import Matcher
from moportfolio.portfolio.model.profiles import Profiles
from moportfolio.portfolio.model.variables import Variables
from moportfolio.portfolio.schema.amounts import MAX_SCENARIO_COUNT
from moportfolio.portfolio.schema.defaults import DEFAULT_SAMPLE_COUNT
from moportfolio.portfolio.schema.document import Document
from moportfolio.portfolio.schema.messages import create_input_error

MAX_OUTCOME_CELLS = 20_000_000  # variables x scenarios
MAX_TOTAL_WEIGHT = 10**9
_MAX_REPEATING_DENOMINATOR = 10**6
_MAX_FRESH_SAMPLE_COUNT = 10_000
_MAX_FRESH_CELLS = 4_000_000


class Sample(NamedTuple):
    """Identifies a set of draws. A fresh set is independent of the one that a solve optimises."""

    seed: int
    is_fresh: bool = False


class _Factor(NamedTuple):
    """A standard normal variable that a group of projects shares."""

    project_indices: tuple[int, ...]
    coefficient: Fraction


class ScenarioModel:
    """The random inputs of an instance.

    `weights` are integers in proportion to the probabilities of the explicit scenarios.
    """

    def __init__(self, document: Document, variables: Variables, matcher: Matcher) -> None:
        self.variables = variables
        self.sample_count: int = document.get("sample_count", DEFAULT_SAMPLE_COUNT)
        if not 1 <= self.sample_count <= MAX_SCENARIO_COUNT:
            raise InputError(
                f'"sample_count": found {self.sample_count}. Give 1 to {MAX_SCENARIO_COUNT:,}.'
            )
        self.weights = _read_weights(document, _count_scenarios(document, variables))
        self._factors = _read_factors(document, variables, matcher)
        self._uniforms: dict[tuple[Sample, str], np.ndarray] = {}
        self._simulations: dict[int, dict[object, Any]] = {}

    def get_simulation_cache(self, seed: int) -> dict[object, Any]:
        """Return the store for the fresh outcomes of `seed`, dropping that of any other seed."""
        cache = self._simulations.get(seed, {})
        self._simulations = {seed: cache}
        return cache

    def get_draw_count(self, sample: Sample) -> int:
        """Return the number of draws: fresh ones are more numerous where that is cheap."""
        affordable_count = min(_MAX_FRESH_CELLS // len(self.variables), _MAX_FRESH_SAMPLE_COUNT)
        return max(self.sample_count, affordable_count if sample.is_fresh else 0)

    def draw_amounts(
        self, profiles: Profiles, row_indices: np.ndarray, offset: int, sample: Sample
    ) -> np.ndarray:
        """Return floats (len(row_indices), draw_count) for entry `offset` of these rows.

        Where no amount varies, the result has one column.
        """
        # The starts of one alternative share its draws.
        row_indices, inverse = np.unique(row_indices, return_inverse=True)
        projects = row_indices  # Certain amounts need no draws.
        if profiles.project_indices is not None:
            projects = profiles.project_indices[row_indices]
        if profiles.triangles is None:
            means = profiles.means[row_indices, offset].astype(object)
            amounts = (means / profiles.denominator).astype(float)[:, None]
        else:
            triangles = profiles.triangles[row_indices, offset]
            amounts, stream = triangles[:, 2:], f"amount {profiles.name}"
            if (is_varying := triangles[:, 0] < triangles[:, 2]).any():
                uniforms = self._get_uniforms(sample, stream, self._factors.get(stream, []))
                amounts = amounts.repeat(uniforms.shape[1], axis=1)
                amounts[is_varying] = _compute_triangular_quantiles(
                    triangles[is_varying], uniforms[projects[is_varying]]
                )
        if profiles.success_probabilities is not None:
            uniforms = self._get_uniforms(sample, "success", self._factors.get("success", []))
            probabilities = profiles.success_probabilities[row_indices, None]
            amounts = amounts * (uniforms[projects] < probabilities)
        if profiles.scenario_rows is not None and profiles.scenario_units is not None:
            rows = profiles.scenario_rows[row_indices]
            cumulative = self.weights.cumsum() / self.weights.sum()
            drawn = cumulative.searchsorted(self._get_uniforms(sample, "scenario", [])[0], "right")
            units = profiles.scenario_units[rows[rows >= 0], offset].astype(float)
            amounts = np.broadcast_to(amounts, (len(rows), len(drawn))).copy()
            amounts[rows >= 0] = units[:, drawn] / profiles.scenario_denominator
        if profiles.gates:
            uniforms = self._get_uniforms(sample, "success", self._factors.get("success", []))
            amounts = np.broadcast_to(amounts, (len(amounts), uniforms.shape[1])).copy()
            for index, row in enumerate(row_indices.tolist()):
                for project, probability in profiles.gates.get(row, {}).items():
                    amounts[index] *= uniforms[project] < float(probability)
        return amounts[inverse]

    def list_correlated_successes(self) -> list[tuple[int, ...]]:
        """Return the groups of projects whose successes are not independent."""
        return [x.project_indices for x in self._factors.get("success", []) if x.coefficient]

    def _get_uniforms(self, sample: Sample, stream: str, factors: list[_Factor]) -> np.ndarray:
        """Return (project_count, draw_count) values, each row stratified over 0 to 1."""
        cache = self._uniforms
        if (sample, stream) not in cache:
            # Each stream has its own generator, so draws do not depend on the columns in use.
            entropy = [sample.seed, sample.is_fresh, zlib.crc32(stream.encode())]
            (generator,) = np.random.default_rng(entropy).spawn(1)
            project_count = len(self.variables.offsets) - 1
            uniforms = _draw_latin_hypercube(
                generator, project_count + len(factors), self.get_draw_count(sample)
            )
            _apply_copula(uniforms, factors)
            # A new dictionary, since another thread may be reading the old one.
            cache = {key: value for key, value in cache.items() if key[0] == sample}
            cache[sample, stream] = uniforms[:project_count]
            self._uniforms = cache
        return cache[sample, stream]


def _draw_latin_hypercube(generator: np.random.Generator, row_count: int, count: int) -> np.ndarray:
    """Importing SciPy's sampler would take longer than a small solve."""
    jitter = generator.random((count, row_count)).T
    strata = np.tile(np.arange(1.0, count + 1), (row_count, 1))
    generator.permuted(strata, axis=1, out=strata)
    strata -= jitter
    return strata / count


def _compute_triangular_quantiles(triangles: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Map each row of `uniforms` through the inverse distribution function of its triangle."""
    low, mode, high = triangles.T[:, :, None]
    mass = uniforms * (high - low)
    rising = low + np.sqrt(mass * (mode - low))
    falling = high - np.sqrt((high - low - mass) * (high - mode))
    return np.where(mass < mode - low, rising, falling)


def _apply_copula(uniforms: np.ndarray, factors: list[_Factor]) -> None:
    """Reorder the projects' rows in place; the last `len(factors)` rows are the factors' draws."""
    if not factors:
        return

    project_count = len(uniforms) - len(factors)
    normals = ndtri(np.clip(uniforms, 1e-300, 1 - 1e-16))
    shared = np.zeros((project_count, uniforms.shape[1]))
    own_variances = np.ones(project_count)
    for factor, draws in zip(factors, normals[project_count:], strict=True):
        shared[list(factor.project_indices)] += float(factor.coefficient) ** 0.5 * draws
        own_variances[list(factor.project_indices)] -= float(factor.coefficient)
    rows = np.flatnonzero(own_variances < 1)
    latent = shared[rows] + np.sqrt(own_variances[rows].clip(0))[:, None] * normals[rows]
    # Taking only the ranks of the latent variable keeps each row stratified.
    reordered = np.empty_like(latent)
    np.put_along_axis(reordered, latent.argsort(axis=1), np.sort(uniforms[rows], axis=1), axis=1)
    uniforms[rows] = reordered


def _count_scenarios(document: Document, variables: Variables) -> int | None:
    """Return the common length of all scenario lists."""
    first: tuple[int, str] | None = None
    for alternative in variables.alternatives:
        for key, value in alternative.row.items():
            if isinstance(value, dict) and "scenarios" in value:
                count = len(value["scenarios"])
                first = first or (count, alternative.row["id"])
                if count != first[0]:
                    error_message = (
                        f"the list has {count:,} scenarios, and that of {quote_text(first[1])} "
                        f"has {first[0]:,}. Give every list the same length."
                    )
                    raise create_input_error(document, alternative.get_location(key), error_message)
    return first[0] if first else None


def _read_weights(document: Document, scenario_count: int | None) -> np.ndarray:
    if "scenario_probabilities" not in document:
        return np.ones(scenario_count or 1, np.int64)
    stated = document["scenario_probabilities"]
    if scenario_count not in (None, len(stated)):
        raise InputError(
            f'"scenario_probabilities": the list has {len(stated):,} entries for '
            f"{scenario_count:,} scenarios. Give one for each."
        )
    weights, denominator = convert_to_units(stated)
    total = Fraction(sum(weights.tolist()), denominator)
    if denominator > MAX_TOTAL_WEIGHT:
        # A spreadsheet or a float writes 1/3 as 0.333333333333333.
        weights, denominator = convert_to_units(list(map(simplify_fraction, map(Fraction, stated))))
    if sum(weights.tolist()) != denominator and abs(total - 1) > Fraction(1, MAX_TOTAL_WEIGHT):
        raise InputError(
            f'"scenario_probabilities": the sum is {float(total):.10g}. Make them sum to 1.'
        )
    if sum(weights.tolist()) != denominator or denominator > MAX_TOTAL_WEIGHT:
        raise InputError(
            '"scenario_probabilities": they have too many digits. '
            "Round them to at most 9 decimal places, so that they sum to exactly 1."
        )
    return weights


def simplify_fraction(value: Fraction) -> Fraction:
    """Return the simple fraction, such as 1/3, of which `value` is a 15-digit rounding, if any."""
    simple = value.limit_denominator(_MAX_REPEATING_DENOMINATOR)
    return simple if abs(simple - value) <= value / 10**14 else value


def _read_factors(
    document: Document, variables: Variables, matcher: Matcher
) -> dict[str, list[_Factor]]:
    """Return the common factors by random stream: "amount <column>" or "success"."""
    factors: dict[str, list[_Factor]] = {}
    variances: dict[tuple[str, int], Fraction] = {}
    success_coefficients: dict[tuple[int, ...], Fraction] = {}
    for index, entry in enumerate(document.get("correlations", ())):
        location, column = ("correlations", index), entry["column"]
        coefficient = Fraction(entry["coefficient"])
        if not 0 <= coefficient <= 1:
            error_message = (
                f"the coefficient {format_cell(entry['coefficient'])} is impossible for a common "
                "factor. Give a number from 0 to 1."
            )
            raise create_input_error(document, location, error_message)
        mask = matcher.build_mask(entry.get("where"), (*location, "where")).variables
        members = tuple(np.unique(variables.project_indices[mask]).tolist())
        increments = {f"amount {column}": coefficient}
        amounts = (
            variables.get_row(variable_index).get(column) for variable_index in mask.nonzero()[0]
        )
        if any(isinstance(amount, dict) and "probability" in amount for amount in amounts):
            # A project has one success draw, so a group counts once over all its columns.
            previous = success_coefficients.get(members, Fraction(0))
            success_coefficients[members] = max(previous, coefficient)
            increments["success"] = success_coefficients[members] - previous
        for stream, increment in increments.items():
            factors.setdefault(stream, []).append(_Factor(members, increment))
            for member in members:
                variances[stream, member] = variances.get((stream, member), 0) + increment
                if variances[stream, member] > 1:
                    error_message = (
                        f"the coefficients of {quote_text(document['projects'][member]['id'])} "
                        f"add up to {float(variances[stream, member]):g}, which is impossible. "
                        "Lower them to a sum of at most 1, or separate the groups."
                    )
                    raise create_input_error(document, location, error_message)
    return factors
