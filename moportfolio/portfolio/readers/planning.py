"""The options that act on whole projects, such as --include, --current and --slip."""

from moportfolio.core.errors import (
    InputError,
    Resolution,
    normalize_text,
    prefix_error_location,
    quote_text,
)
from moportfolio.formats.tabular.flags import is_placeholder, parse_boolean
from moportfolio.formats.tabular.names import find_column
from moportfolio.formats.values import describe_value, format_cell
from moportfolio.portfolio.readers.context import (
    SET_PERIODS,
    ParseContext,
    list_options,
    merge_options,
)
from moportfolio.portfolio.readers.expressions import parse_rate
from moportfolio.portfolio.readers.limits import apply_limits
from moportfolio.portfolio.readers.objectives import CHANGES, ObjectiveResolver
from moportfolio.portfolio.readers.options import InputOptions
from moportfolio.portfolio.readers.quantities import apply_quantity_options, get_largest_quantity
from moportfolio.portfolio.readers.references import ProjectReferenceResolver
from moportfolio.portfolio.readers.selection import remove_project_references
from moportfolio.portfolio.schema.amounts import is_quantity
from moportfolio.portfolio.schema.document import Document


def apply_options(
    context: ParseContext, resolver: ObjectiveResolver, options: InputOptions
) -> None:
    """Complete a document whose projects have their final form."""
    apply_limits(context, resolver, options)
    apply_quantity_options(context, options)
    for text in options.escalation:
        name, _, rate = text.rpartition("=")
        name = name.strip() or resolver.cost_column or "cost"
        column = find_column(name, context.columns, "--escalation")
        if not context.periods:
            raise InputError("--escalation needs periods.", [SET_PERIODS])
        with prefix_error_location("--escalation"):
            context.document.setdefault("escalation", {})[column] = parse_rate(rate.strip(), "rate")
    if resolver.funds and resolver.cost_column not in (None, "cost"):
        _copy_cost_column(context, str(resolver.cost_column))
    references = ProjectReferenceResolver(context.projects, context.omitted_ids)
    for kind in ("include", "exclude"):
        for text in getattr(options, kind):
            with prefix_error_location(f"--{kind}"):
                project_ids = references.resolve_list(text) or [references.resolve_id(text)]
            rule = {"name": f"--{kind} {text}", kind: project_ids}
            context.document.setdefault("rules", []).append(rule)
    remove_project_references(context)
    uses_changes = CHANGES not in context.columns and any(
        CHANGES in resolver.metrics.expand_metric(name) for name in resolver.list_used_names()
    )
    if options.current is not None:
        _read_current_plan(context, find_column(options.current, context.columns, "--current"))
    elif uses_changes and "current" not in context.document:
        _use_typed_schedule(context)
    if options.slip is not None:
        _allow_slip(context, options.slip, resolver)


def _copy_cost_column(context: ParseContext, column: str) -> None:
    """Funds pay the column "cost", so `column` gets that name too."""
    if "cost" in context.columns:
        raise InputError(
            f'funds pay the column "cost", and not {quote_text(column)}. Rename the two columns.'
        )
    if column in context.units:
        context.units["cost"] = context.units[column]
    document = context.document
    entries = [entry for x in context.projects for entry in (x, *list_options(x))]
    for entry in (*entries, *document.get("links", ()), document.get("escalation", {})):
        if column in entry:
            entry["cost"] = entry[column]
        if is_quantity(quantity := entry.get("quantity")):
            quantity.get("fixed_columns", []).extend(
                ["cost"] * (column in quantity.get("fixed_columns", ()))
            )


def _list_option_ids(project: Document) -> list[str | None]:
    return [option["id"] for option in list_options(project)] or [None]


def _get_default_start(context: ParseContext, choice: Document, option_id: str | None) -> object:
    """Return the start that a sheet's typed amounts show, or else the first allowed one."""
    index = context.typed_starts.get((choice["id"], option_id))
    return (choice.get("starts") or context.periods)[0] if index is None else context.periods[index]


def _build_entry(context: ParseContext, choice: Document, option_id: str | None) -> Document:
    entry: Document = {} if option_id is None else {"option": option_id}
    if is_quantity(quantity := choice.get("quantity")):
        typed = context.current_quantities.get((choice["id"], option_id))
        entry["quantity"] = get_largest_quantity(quantity) if typed is None else typed
    if context.periods:
        return entry | {"start": _get_default_start(context, choice, option_id)}
    return entry


def _read_current_plan(context: ParseContext, column: str) -> None:
    """A cell holds yes, a start period or an option's id; it is blank or no if out of the plan."""
    current: dict[str, Document] = {}
    for project in context.projects:
        option_ids, entries = _list_option_ids(project), []
        location = f"--current: column {quote_text(column)} of {quote_text(project['id'])}"
        option_keys = [normalize_text(str(option_id)) for option_id in option_ids]
        for choice, option_id, key in zip(
            merge_options(project), option_ids, option_keys, strict=True
        ):
            cell = choice.get(column)
            is_scalar = cell is not None and not isinstance(cell, list | dict)
            text = normalize_text(format_cell(cell)) if is_scalar else None
            entry = _build_entry(context, choice, option_id)
            if is_scalar and (index := context.calendar.find_plan_index(cell)) is not None:
                entries.append(entry | {"start": context.periods[index]})
            elif option_id is not None and text in option_keys:
                entries += [entry] if text == key else []
            elif is_scalar and parse_boolean(cell):
                entries.append(entry)
            elif cell is not None and not (
                is_scalar and (is_placeholder(cell) or parse_boolean(cell) is False)
            ):
                mark = "their start period or with yes" if context.periods else "yes, x or 1"
                raise InputError(
                    f"{location} has {describe_value(cell)}, which is neither yes nor no. Mark "
                    f"today's projects with {mark}, and the others with no, 0 or nothing."
                )
        if len(entries) > 1:
            raise InputError(f"{location} marks {len(entries)} of its options. Mark only one.")
        if entries:
            current[project["id"]] = entries[0]
    context.document["current"] = current


def _use_typed_schedule(context: ParseContext) -> None:
    if not context.typed_starts or any(
        len(list_options(project)) > 1 for project in context.projects
    ):
        raise InputError(
            f"{quote_text(CHANGES)} counts differences from today's plan.",
            [Resolution("Name the column that marks it", {"current": None})],
        )
    context.document["current"] = {
        project["id"]: _build_entry(
            context, merge_options(project)[0], _list_option_ids(project)[0]
        )
        for project in context.projects
    }
    context.notes.append(
        "Today's plan is every project in its typed years; --current names a column instead."
    )


def _allow_slip(context: ParseContext, slip: int, resolver: ObjectiveResolver) -> None:
    """Add later starts, but none past a typed latest start or that leaves spend unbudgeted."""
    document, periods = context.document, context.periods
    if not periods:
        raise InputError("--slip needs periods.", [SET_PERIODS])
    horizons: dict[str, int] = {}  # column to the index after its last budgeted period
    for limit in document.get("limits", ()):
        bounds = limit.get("max") if limit.get("per_period") else None
        if bounds is None or limit.get("measure"):
            continue
        bounds = bounds if isinstance(bounds, list) else [bounds] * len(periods)
        end = max((index + 1 for index, bound in enumerate(bounds) if bound is not None), default=0)
        for column in resolver.metrics.expand_metric(limit.get("column") or ""):
            horizons[column] = max(end, horizons.get(column, 0))
    horizons.setdefault(resolver.cost_column or "cost", len(periods))
    for project in context.projects:
        entry = document.get("current", {}).get(project["id"], {})
        targets = list_options(project) or [project]
        for target, choice, option_id in zip(
            targets, merge_options(project), _list_option_ids(project), strict=True
        ):
            starts = choice.get("starts", periods[:1])
            base = entry.get("start", _get_default_start(context, choice, option_id))
            if (project["id"], option_id) in context.capped_choices:
                continue
            if not starts or not {base, *starts} <= set(periods):
                continue  # reported when the instance is built
            first = periods.index(base)
            last = min(
                first + slip,
                len(periods) - 1,
                *(
                    end - length
                    for column, end in horizons.items()
                    if (length := count_spend_periods(choice.get(column)))
                ),
            )
            allowed = {*starts, *periods[first + 1 : max(last + 1, 0)]}
            target["starts"] = [label for label in periods if label in allowed]


def count_spend_periods(amount: object) -> int:
    """Count the periods from the start to the last one with an amount other than 0."""
    if isinstance(amount, dict):
        profiles = [*amount.get("scenarios", ()), *map(amount.get, ("low", "likely", "high"))]
        return max(map(count_spend_periods, profiles))
    entries = amount if isinstance(amount, list) else [amount]
    return max((index + 1 for index, entry in enumerate(entries) if entry), default=0)
