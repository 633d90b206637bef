"""The policies trained for the studies, shipped as `policies/<preset>-<seed>.safetensors`."""

from pathlib import Path

POLICY_DIRECTORY = Path(__file__).with_name("policies")


def find_study_policies(preset: str) -> dict[int, Path]:
    """Return the files of `preset` by training seed, in order. Each has a `.curve.csv`."""
    parts = {file: file.stem.rpartition("-") for file in POLICY_DIRECTORY.glob("*.safetensors")}
    found = {
        int(seed): file
        for file, (name, _, seed) in parts.items()
        if name == preset and seed.isdecimal()
    }
    return dict(sorted(found.items()))
