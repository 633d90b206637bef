"""A training run on disk: the policy, its curve, and a checkpoint to resume from."""

import csv
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.utils.deterministic

from moportfolio.core.errors import InputError
from moportfolio.formats.atomic import validate_writable
from moportfolio.formats.overwrite import OutputKind, write_output
from moportfolio.formats.policy_file import (
    CHECKPOINT_SUFFIX,
    CURVE_SUFFIX,
    Policy,
    Shapes,
    create_initial_parameters,
    read_policy,
    write_policy,
)

CHECKPOINT_SECONDS = 20


@dataclass(frozen=True)
class Run:
    """The options that all trainers take. The curve and the checkpoint go beside `out`."""

    out: Path
    steps: int | None = None  # by default, the trainer's
    seed: int = 0
    resume: bool = False
    device_name: str | None = None  # by default, a GPU where there is one
    progress: Callable[[Any], None] | None = None  # called with each point of the curve

    @cached_property
    def device(self) -> torch.device:
        name = self.device_name or ("cuda" if torch.cuda.is_available() else "cpu")
        try:
            device = torch.device(name)
            torch.zeros(1, device=device)
        except RuntimeError, AssertionError, ImportError:
            raise InputError(f'The device "{name}" is not available here. Try "cpu".') from None
        return device

    def create_settings[Settings: Any](self, defaults: Settings) -> Settings:
        """Return the dataclass `defaults` with this run's step count and seed."""
        steps = defaults.steps if self.steps is None else self.steps
        if steps < 1:
            raise InputError(f"steps must be at least 1, got {steps}.")
        if self.seed < 0:
            raise InputError(f"seed must be at least 0, got {self.seed}.")
        return replace(defaults, steps=steps, seed=self.seed)


@contextmanager
def _use_deterministic_torch() -> Iterator[None]:
    """Sums must not depend on the core count or on a GPU's scheduling."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    threads, was_deterministic = (
        torch.get_num_threads(),
        torch.are_deterministic_algorithms_enabled(),
    )
    torch.set_num_threads(1)
    torch.use_deterministic_algorithms(True)
    # Filling every new tensor with NaN only detects reads of uninitialised memory.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.use_deterministic_algorithms(was_deterministic)


def run_training[Point: tuple[int, int, float, float, float]](
    run: Run,
    kind: str,
    shapes: Shapes,
    optimise: Callable[[dict[str, torch.Tensor], torch.optim.Optimizer, Point], Iterator[Point]],
    point: Any,
    settings: Any,
    model_settings: dict[str, Any],
    initial_parameters: dict[str, np.ndarray] | None = None,
) -> None:
    """Train, write a checkpoint and the curve every CHECKPOINT_SECONDS, then write the policy.

    Args:
        run: The options of the run.
        kind: The kind of the policy file.
        shapes: The parameter shapes.
        optimise: Continues training after a curve point, and yields the next ones.
        point: The trainer's type of curve point.
        settings: The trainer's dataclass of hyperparameters.
        model_settings: The design, which the policy file records.
        initial_parameters: Default `create_initial_parameters(shapes, settings.seed)`.
    """
    out, device = Path(run.out), run.device
    validate_writable(out)
    checkpoint_path, curve_path = out.with_suffix(CHECKPOINT_SUFFIX), out.with_suffix(CURVE_SUFFIX)
    record = model_settings | asdict(settings)
    arrays, curve = initial_parameters or create_initial_parameters(shapes, settings.seed), []
    if run.resume:
        arrays = _read_checkpoint(checkpoint_path, kind, shapes, record)
        curve = [point(int(a), int(b), *rest) for a, b, *rest in arrays["curve"].tolist()]
    parameters = {n: torch.tensor(arrays[n], device=device, requires_grad=True) for n in shapes}
    optimiser = torch.optim.Adam(parameters.values(), eps=settings.adam_eps)
    names = list(shapes)
    saved_state: dict[int, dict[str, torch.Tensor]] = {}
    for key, array in arrays.items():
        if "/" in key:
            name, field = key.split("/")
            saved_state.setdefault(names.index(name), {})[field] = torch.tensor(array)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": saved_state})

    def get_arrays() -> dict[str, np.ndarray]:
        return {name: tensor.detach().cpu().numpy() for name, tensor in parameters.items()}

    def save_checkpoint() -> None:
        optimiser_state = {
            f"{names[index]}/{field}": tensor.cpu().numpy()
            for index, fields in optimiser.state_dict()["state"].items()
            for field, tensor in fields.items()
        }
        state = get_arrays() | optimiser_state | {"curve": np.array(curve, float)}
        write_policy(checkpoint_path, f"{kind} checkpoint", Policy(state, record))
        with (
            write_output(curve_path, OutputKind.TRAINING_CURVE) as path,
            path.open("w", newline="") as file,
        ):
            csv.writer(file).writerows([point._fields, *curve])

    last = curve[-1] if curve else point(0, settings.steps, 0.0, 0.0, 0.0)
    next_checkpoint_time = 0.0
    with _use_deterministic_torch():
        for update in optimise(parameters, optimiser, last):
            curve.append(update)
            if time.monotonic() >= next_checkpoint_time:
                save_checkpoint()
                next_checkpoint_time = time.monotonic() + CHECKPOINT_SECONDS
            if run.progress:
                run.progress(update)
    save_checkpoint()
    write_policy(out, kind, Policy(get_arrays(), record))


def _read_checkpoint(
    path: Path, kind: str, shapes: Shapes, record: dict[str, Any]
) -> dict[str, np.ndarray]:
    """Return the arrays of a checkpoint whose settings equal `record`, apart from the steps."""

    def validate_settings(saved: dict[str, Any]) -> Shapes:
        for name in sorted((record.keys() | saved.keys()) - {"steps"}):
            if saved.get(name) != record.get(name):
                raise InputError(
                    f"{path}: this run has {name} {saved.get(name)}, not {record.get(name)}. "
                    "Resume it with the options that started it."
                )
        return shapes

    return read_policy(path, f"{kind} checkpoint", validate_settings).parameters
