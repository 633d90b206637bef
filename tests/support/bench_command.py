"""Runs `bench` so that its exceptions propagate, and reads the files that it saves."""

import csv

import typer
from typer.testing import CliRunner

from moportfolio.cli.commands.bench import bench


def run_bench(*arguments):
    app = typer.Typer()
    app.command()(bench)
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False, env={"COLUMNS": "100"})


def read_csv(file):
    return list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))
