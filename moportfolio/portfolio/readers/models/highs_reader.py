"""Runs HiGHS's LP and MPS readers, and refuses whatever they would ignore."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import highspy
import numpy as np
from scipy.sparse import csc_array, csr_array

from moportfolio.core.errors import InputError, escape_control_characters, quote_text
from moportfolio.core.highs_options import set_highs_options
from moportfolio.portfolio.readers.models.linear_model import LinearModel, LinearObjective

MIN_COEFFICIENT = 1e-12  # HiGHS drops a matrix entry up to this magnitude, its lowest setting

_MAX_MESSAGE_LENGTH = 300
_HARMLESS_WARNING = "the coefficients are summed"
_LINE_NUMBER = re.compile(r"--> .*:(\d+):\d+")
_HELP = re.compile(r"= help: (.*)")


class ParsedModel(NamedTuple):
    """A file's model as written: its variables may be continuous or unbounded."""

    model: LinearModel
    variable_types: list[highspy.HighsVarType]
    notes: list[str]


def run_reader(text: str, suffix: str, objective_name: str) -> ParsedModel:
    """Parse `text` in the format `suffix`, ".lp" or ".mps"."""
    highs, log = highspy.Highs(), list[str]()
    set_highs_options(
        highs,
        log_to_console=False,
        small_matrix_value=MIN_COEFFICIENT,
        large_matrix_value=np.inf,
        infinite_cost=np.inf,
    )
    highs.cbLogging.subscribe(lambda event: log.append(event.message))
    # HiGHS reads only files. Its messages must stay valid UTF-8 wherever it cuts them.
    with TemporaryDirectory() as directory:
        path = Path(directory, f"model{suffix}")
        path.write_text(text, "ascii")
        status = highs.readModel(str(path))
    for message in log:
        if message.startswith(("ERROR", "WARNING")) and _HARMLESS_WARNING not in message:
            raise InputError(_format_log_message(message.replace(str(path), "the file"), text))
    if status == highspy.HighsStatus.kError:
        raise InputError("HiGHS cannot read this model. Write the file again.")
    lp = highs.getLp()
    names = lp.col_names_
    if highs.getHessianNumNz():
        hessian = highs.getModel().hessian_
        entry = np.flatnonzero(hessian.value_)[0]
        column = np.searchsorted(hessian.start_, entry, "right") - 1
        raise create_quadratic_error([names[column], names[hessian.index_[entry]]])
    entries = (lp.a_matrix_.value_, lp.a_matrix_.index_, lp.a_matrix_.start_)
    is_maximised = lp.sense_ == highspy.ObjSense.kMaximize
    costs = np.array(lp.col_cost_)
    model = LinearModel(
        names,
        np.array(lp.col_lower_),
        np.array(lp.col_upper_),
        [LinearObjective(objective_name, "max" if is_maximised else "min", costs, lp.offset_)],
        lp.row_names_,
        csr_array(csc_array(entries, (lp.num_row_, lp.num_col_), float)),
        np.array(lp.row_lower_),
        np.array(lp.row_upper_),
    )
    return ParsedModel(
        model, lp.integrality_ or [highspy.HighsVarType.kContinuous] * len(names), []
    )


def create_quadratic_error(variable_names: list[str]) -> InputError:
    return InputError(
        f"the term {' * '.join(map(quote_text, variable_names))} is quadratic, and the model must "
        "be linear. Replace the product by a new variable and linear rows."
    )


def _format_log_message(message: str, text: str) -> str:
    """Turn a diagnostic of HiGHS, which spans several lines, into one with the line and a fix."""
    summary = message.partition(":")[2].strip().partition("\n")[0][:_MAX_MESSAGE_LENGTH]
    summary = summary.replace(" by HiGHS", "").replace(" is ignored", " is not supported")
    location = ""
    if match := _LINE_NUMBER.search(message):
        line = text.split("\n", int(match[1]))[int(match[1]) - 1]
        location = f"line {match[1]}, {quote_text(line.strip())}: "
    if "below tolerance" in summary:
        return f"a coefficient is {MIN_COEFFICIENT:g} or smaller. Multiply its row by a constant."
    match = _HELP.search(message)
    advice = match[1][:_MAX_MESSAGE_LENGTH] if match else "correct the model and write it again"
    return escape_control_characters(f"{location}{summary}. {advice[0].upper()}{advice[1:]}.")
