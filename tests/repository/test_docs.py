"""The manual's examples run, its links and paths exist, and it names exactly the real options."""

import json
import re
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

import moportfolio as mp
from moportfolio.cli.application import app
from tests.repository.manual import (
    DOCS,
    FENCE,
    README,
    ROOT,
    list_blocks,
    parse_commands,
    parse_tables,
    read_prose,
    read_section,
)

PAGES = sorted(DOCS.glob("*.md"))
COMMAND_PAGE = DOCS / "command-line.md"
# Installs, the server, and benchmarks or training at full length.
SKIPPED_COMMAND = re.compile(r"pip install| serve\b| bench\b(?!.*--quick)| train\b(?!.*--steps)")
OPTION = re.compile(r"(?<![\w|-])--[a-z][a-z-]*")
OPTIONS = {
    name: {
        option
        for parameter in command.params
        for option in parameter.opts
        if option.startswith("--")
    }
    for name, command in get_command(app).commands.items()
}
parametrize_pages = pytest.mark.parametrize(
    "page", [README, ROOT / "CHANGELOG.md", *PAGES], ids=lambda page: page.name
)


def run_example(words, run_cli):
    command = " ".join(words)
    if SKIPPED_COMMAND.search(command):
        return
    assert Path(words[0]).name == "moportfolio", f"cannot run: {command}"
    is_redirected = words[-2] == ">"
    result = run_cli(*words[1 : -2 if is_redirected else None])
    assert result.code == 0, f"{command}\n{result.err}"
    if is_redirected:
        Path(words[-1]).write_text(result.out)
    if "--json" in words:
        assert json.loads(result.out)
    for output_path in re.findall(r"(?:--out|--trace|>) (\S+)", command):
        assert Path(output_path).stat().st_size


def list_links(page):
    return re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', read_prose(page))


@parametrize_pages
def test_examples_run(page, run_cli):
    if page == README:  # Only this page's commands are run in the checkout.
        shutil.copytree(ROOT / "data", "data")
    namespace = {}
    for language, block in FENCE.findall(page.read_text("utf-8")):
        if language == "sh":
            for words in parse_commands(block):
                run_example(words, run_cli)
        elif language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "json":
            data = json.loads(block if block.startswith("{") else f"{{{block}}}")
            if "projects" in data:
                mp.Instance.from_dict(data)


@parametrize_pages
def test_options_of_unexecuted_commands_exist(page):
    text = page.read_text("utf-8")
    for block in list_blocks(text, "sh") + list_blocks(text, "text"):
        if re.match(r"\S*moportfolio ", block):
            for program, command, *arguments in parse_commands(block):
                if Path(program).name == "moportfolio":
                    assert set(OPTION.findall(" ".join(arguments))) <= OPTIONS[command], block
    known_options = {"--help", "--version"}.union(*OPTIONS.values())
    assert set(OPTION.findall(" ".join(re.findall(r"`[^`]+`", read_prose(page))))) <= known_options


@parametrize_pages
def test_links_resolve(page):
    for link in list_links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", read_prose(target).lower(), re.MULTILINE)
            anchors = {re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings}
            assert anchor in anchors, link


def test_readme_links_all_pages():
    assert {ROOT / link for link in list_links(README)} >= set(PAGES)


def test_docs_reference_all_figures():
    links = {page.parent / link for page in [README, *PAGES] for link in list_links(page)}
    assert links >= set((DOCS / "figures").iterdir())


def test_overview_lists_exactly_all_commands():
    _, *rows = parse_tables(read_section(COMMAND_PAGE, "Command line"))[0]
    assert {name for row in rows for name in re.findall(r"`(\w+)`", row[0])} == set(OPTIONS)


@pytest.mark.parametrize("command", OPTIONS)
def test_command_sections_list_all_options(command):
    if command == "bench":
        text = read_prose(DOCS / "bench.md")
    else:
        heading = re.search(rf"^## (.*\b{command}\b.*)", read_prose(COMMAND_PAGE), re.MULTILINE)[1]
        headings = [heading, "Output files", *["Input options"] * ("--budget" in OPTIONS[command])]
        text = FENCE.sub("", "".join(read_section(COMMAND_PAGE, heading) for heading in headings))
    assert OPTIONS[command] <= set(OPTION.findall(text))


def test_architecture_page_paths_exist():
    paths = re.findall(r"`([\w./]+(?:/|\.py|\.json|\.toml))`", read_prose(DOCS / "architecture.md"))
    package = ROOT / "moportfolio"
    bases = [ROOT, package, package / "portfolio", package / "routing"]
    assert paths
    assert [path for path in paths if not any((base / path).exists() for base in bases)] == []
