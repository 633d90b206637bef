"""`moportfolio train`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal

import typer
lazy from rich.console import Console
lazy from rich.progress import Progress

from moportfolio.cli.inputs import Force
from moportfolio.core import extras
from moportfolio.core.errors import InputError, escape_control_characters
from moportfolio.portfolio.agent.design import PRESETS
lazy from moportfolio.formats.atomic import validate_writable
lazy from moportfolio.formats.overwrite import (
    OutputKind,
    validate_overwrite,
)
lazy from moportfolio.formats.policy_file import CHECKPOINT_SUFFIX, CURVE_SUFFIX
lazy from moportfolio.portfolio.agent.construct import load_policy
lazy from moportfolio.training import dqn, fine_tuning, portfolio, ppo
lazy from moportfolio.training.run import Run

LOG_SECONDS = 10


def train(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The policy file to write.")],
    problem: Annotated[
        Literal["portfolio", "routing", "cover", "cut", "tour"],
        typer.Argument(metavar="PROBLEM", help="portfolio, routing, cover, cut or tour."),
    ] = "portfolio",
    preset: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help=f"The agent's design. For portfolio: {', '.join(PRESETS)}. "
            "For routing: default, or published-10, -20 or -30 by the number of nodes.",
        ),
    ] = "default",
    steps: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Training steps; by default, the preset's."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Seed of the random choices.")] = 0,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue from the checkpoint beside --out.")
    ] = False,
    device: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Such as cpu or cuda; by default, a GPU if there is one."
        ),
    ] = None,
    instances: Annotated[
        Path | None,
        typer.Option(
            metavar="DIRECTORY",
            help="Train on these portfolio instances, and report the gap on a held-out fifth.",
        ),
    ] = None,
    init: Annotated[
        str | None,
        typer.Option(metavar="shipped|FILE", help="Fine-tune this portfolio policy."),
    ] = None,
    force: Force = False,
) -> None:
    """Train a policy, for use with --policy."""

    validate_writable(out)
    validate_overwrite(out, OutputKind.POLICY, force)
    validate_overwrite(out.with_suffix(CHECKPOINT_SUFFIX), OutputKind.POLICY, force or resume)
    validate_overwrite(out.with_suffix(CURVE_SUFFIX), OutputKind.TRAINING_CURVE, force)
    is_graph_problem = problem in ("cover", "cut", "tour")
    if is_graph_problem and preset != "default":
        raise InputError(f"{problem} has one design. Leave out --preset.")
    if problem != "portfolio" and (instances or init):
        raise InputError(f"--instances and --init apply to portfolio, not to {problem}.")
    if init and preset != "default":
        raise InputError("The policy of --init sets the design. Leave out --preset.")
    for module in ("torch", "torch_geometric") if problem == "portfolio" else ("torch",):
        extras.require_module(module, "Training")
    # torch-geometric calls this deprecated function on import; no trainer uses its result.
    warnings.filterwarnings("ignore", "`torch.jit.script` is")

    run = Run(out, steps, seed, resume, device)
    if problem == "portfolio":
        _train_portfolio(run, preset, instances, init)
        return
    trainer = import_module(f"moportfolio.training.{'graphs' if is_graph_problem else problem}")
    with _report_progress(run, problem) as reporting_run:
        trainer.train_policy(reporting_run, problem if is_graph_problem else preset)


def _train_portfolio(run: Run, preset: str, directory: Path | None, init: str | None) -> None:

    initial_policy = load_policy(None if init == "shipped" else init) if init else None
    split = fine_tuning.read_instances(directory, run.seed) if directory else None
    with _report_progress(run, "portfolio") as reporting_run:
        portfolio.train_policy(
            reporting_run, preset, split.training if split else (), initial_policy
        )
    if not split:
        return
    policies = [initial_policy or load_policy(None), load_policy(run.out)]
    before, after = fine_tuning.compare_policies(split.held_out, policies)
    typer.echo(
        f"Trained on {len(split.training)} and held out {len(split.held_out)} of the instances. "
        "Mean gap to the best known weighted sums on the held-out part:"
    )
    for label, quality in (("before" if init else "shipped", before), ("after", after)):
        gap = f"{quality.gap:.2%}" if quality.feasible_share else "undefined"
        typer.echo(f"  {label:8}{gap} ({quality.feasible_share:.0%} of weight vectors feasible)")
    if after.feasible_share <= before.feasible_share and not after.gap < before.gap:
        typer.echo("The new policy is no better on these instances.")


@contextmanager
def _report_progress(run: Run, problem: str) -> Iterator[Run]:
    """Yield `run` with a progress bar on a terminal, or else a line every LOG_SECONDS."""

    console = Console(stderr=True, highlight=False)
    bar = Progress(console=console, transient=True, disable=not console.is_interactive)
    task = bar.add_task(problem, total=None)
    next_log_time = 0.0

    def show_update(update: ppo.Update | dqn.Update) -> None:
        nonlocal next_log_time
        measure = "entropy" if hasattr(update, "entropy") else "loss"
        state = f"{problem}: score {update.score:.4f}, {measure} {getattr(update, measure):.3f}"
        bar.update(task, completed=update.steps, total=update.total_steps, description=state)
        if update.steps >= update.total_steps or (bar.disable and update.seconds >= next_log_time):
            next_log_time = update.seconds + LOG_SECONDS
            # The last update is whole, so it may end past the requested number of steps.
            done = f"{update.steps:,} of {max(update.steps, update.total_steps):,} steps"
            console.print(f"{state}, {done}, {update.seconds:.0f} s", soft_wrap=True)

    with bar:
        yield replace(run, progress=show_update)
    typer.echo(f"Saved {escape_control_characters(str(run.out))}")
