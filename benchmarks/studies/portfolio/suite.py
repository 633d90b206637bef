"""A directory of instances, each solved by moportfolio and by the epsilon-constraint baselines."""

from collections.abc import Iterator
from pathlib import Path

from moportfolio.benchmarks.harness.study import Row, Settings, Study
from moportfolio.benchmarks.studies.portfolio.evaluation.comparison import (
    compare_with_baselines,
    summarize_size_groups,
)
from moportfolio.benchmarks.studies.portfolio.evaluation.comparison_table import print_comparison
from moportfolio.benchmarks.studies.portfolio.evaluation.reference import read_reference
from moportfolio.core.errors import InputError, escape_control_characters
from moportfolio.portfolio.model.loading import read
from moportfolio.portfolio.readers.model_input import MODEL_SUFFIXES

# Not .txt, since a directory of public instances often has a LICENSE.txt.
SUFFIXES = (".json", ".in", *MODEL_SUFFIXES)


def list_instance_files(directory: Path) -> list[Path]:
    files = sorted(file for file in directory.glob("[!.]*") if file.suffix.lower() in SUFFIXES)
    if not files:
        raise InputError(
            f"{escape_control_characters(str(directory))}: found no {' or '.join(SUFFIXES)} file. "
            "Name the directory that holds the instances themselves."
        )
    return files


def run_study(settings: Settings, data: Path) -> Iterator[Row]:
    files = list_instance_files(data)
    stems = [file.stem for file in files]
    rows = []
    for file in files:
        name = file.stem if stems.count(file.stem) == 1 else file.name
        try:
            instance = read(file)
            reference = read_reference(file, list(instance.objectives))
        except InputError as error:
            rows.append({"instance": name, "error": str(error)})
        else:
            rows.append(compare_with_baselines(name, instance, settings, reference)[0])
        yield rows[-1]
    yield from summarize_size_groups(rows)


STUDY = Study(run_study, print_table=print_comparison)
