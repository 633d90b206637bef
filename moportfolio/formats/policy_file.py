"""Trained weights on disk: safetensors, with the settings and seed that made them."""

import json
import os
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from moportfolio.core.errors import InputError
from moportfolio.formats.overwrite import OutputKind, write_output

FORMAT = 1
CHECKPOINT_SUFFIX, CURVE_SUFFIX = ".checkpoint.safetensors", ".curve.csv"
_MAX_ABS_PARAMETER = 1e6  # far above any trained one; larger ones overflow the network
Shapes = Mapping[str, tuple[int, ...]]


class Policy(NamedTuple):
    """A network's parameters, and how it was trained."""

    parameters: dict[str, np.ndarray]
    settings: dict[str, Any]


PolicySource = str | os.PathLike[str] | Policy | None


def create_initial_parameters(shapes: Shapes, seed: int) -> dict[str, np.ndarray]:
    """Return normal matrices with variance 1 / row count, and zero vectors."""
    rng = np.random.default_rng(seed)
    return {
        name: (rng.normal(size=shape) * (len(shape) > 1) / shape[0] ** 0.5).astype(np.float32)
        for name, shape in shapes.items()
    }


def write_policy(path: Path, kind: str, policy: Policy) -> None:
    """Write atomically. `kind` names the problem that the network is for."""
    # One metadata key, since safetensors orders several at random.
    header = json.dumps({"format": FORMAT, "kind": kind, "settings": policy.settings})
    with write_output(path, OutputKind.POLICY) as temporary:
        temporary.write_bytes(save(policy.parameters, {"moportfolio": header}))


def read_policy(path: Path, kind: str, get_shapes: Callable[[dict[str, Any]], Shapes]) -> Policy:
    """Read a policy and check it against the shapes that its settings call for."""
    problem = kind.partition(" policy")[0].split()[-1]
    fix = f"Make one with `moportfolio train {problem} --out FILE`."
    if not os.path.isfile(path):
        raise InputError(f"{path}: there is no such policy file. {fix}")
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["moportfolio"])
            if header["format"] > FORMAT:
                raise InputError(
                    f"{path}: this policy has format {header['format']}, and this version reads "
                    f"format {FORMAT}. Upgrade moportfolio."
                )
            if header["kind"] != kind:
                raise InputError(f"{path}: this is a {header['kind']} file, not a {kind}. {fix}")
            names = file.keys()
            policy = Policy({name: file.get_tensor(name) for name in names}, header["settings"])
        is_valid = all(
            (array := policy.parameters[name]).shape == shape
            and array.dtype == np.float32
            and (abs(array) < _MAX_ABS_PARAMETER).all()
            for name, shape in get_shapes(policy.settings).items()
        )
    except InputError:
        raise
    except OSError, SafetensorError, KeyError, TypeError, ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(f"{path}: this file is damaged or is not a {kind}. {fix}")
    return policy


_read_shipped_policy = cache(read_policy)


def resolve_policy(
    source: PolicySource,
    kind: str,
    get_shapes: Callable[[dict[str, Any]], Shapes],
    shipped_path: Path,
) -> Policy:
    """Return the policy that a `policy` argument names.

    Args:
        source: A path, a loaded policy, or None for the shipped policy, which is read once.
        kind: The kind that the file must have.
        get_shapes: Maps a file's settings to its parameter shapes. It is part of the cache key,
            so pass a module-level function.
        shipped_path: The shipped policy's file.
    """
    if source is None:
        return _read_shipped_policy(shipped_path, kind, get_shapes)
    return source if isinstance(source, Policy) else read_policy(Path(source), kind, get_shapes)
