"""Parsers for the pages of the manual."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
DOCS = ROOT / "docs"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def list_blocks(text, language):
    return [block for name, block in FENCE.findall(text) if name == language]


def read_prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def read_section(page, heading):
    """Return the text from a heading to the next one of any level."""
    text = page.read_text("utf-8")
    return re.search(rf"^#+ {re.escape(heading)}\n(.*?)(?=^#+ |\Z)", text, re.M | re.S)[1]


def parse_commands(block):
    """Return the words of each shell command; a backslash or an open quote continues a line."""
    joined = re.sub(r'"[^"]*"', lambda quoted: quoted[0].replace("\n", " "), block)
    lines = joined.replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def parse_tables(text):
    """Return each Markdown table as a list of rows, its header first."""
    return [
        [
            [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
            for line in table.splitlines()
            if not line.startswith("|--")
        ]
        for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE)
    ]
