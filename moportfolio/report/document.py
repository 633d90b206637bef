"""Assembles a self-contained HTML document from the components in `static`.

The report and the web application both use it, so they share every component.
"""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2

STATIC_DIRECTORY = Path(__file__).with_name("static")
# In dependency order: the scripts are concatenated, and share one scope.
_SHARED_ASSETS = (
    "theme.css",
    "components.css",
    "dom.js",
    "tables.js",
    "result.js",
    "chart.js",
    "front.js",
    "portfolio.js",
    "projects.js",
    "schedule.js",
    "risk.js",
    "links.js",
    "page.js",
)


def render_document(
    template: str,
    title: str,
    assets: Sequence[Path],
    connect_source: str = "'none'",
    **context: object,
) -> bytes:
    """Render a page whose content security policy allows only its own inline script and style.

    Args:
        template: The name of a Jinja template in `STATIC_DIRECTORY`.
        title: The document's title.
        assets: The page's own .css and .js files, which follow the shared ones.
        connect_source: The policy's `connect-src`: where scripts may send requests.
        context: The template's other variables.
    """
    paths = [*(STATIC_DIRECTORY / name for name in _SHARED_ASSETS), *assets]
    style, script = (
        "\n".join(path.read_text("utf-8") for path in paths if path.suffix == suffix)
        for suffix in (".css", ".js")
    )
    script = f'"use strict";\n{script}'
    policy = (
        f"default-src 'none'; script-src {_compute_source_hash(script)}; "
        f"style-src {_compute_source_hash(style)}; connect-src {connect_source}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(STATIC_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    page = environment.get_template(template).render(
        title=title, style=style, script=script, content_security_policy=policy, **context
    )
    return page.encode(errors="backslashreplace")


def _compute_source_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
