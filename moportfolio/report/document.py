"""Assembles a self-contained HTML document from the components in `static`.

The report and the web application both use it, so they share every component.
"""

import secrets
from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

import jinja2

STATIC_DIRECTORY = Path(__file__).with_name("static")
_SHARED_STYLES = ("theme.css", "components.css")


def render_document(
    template: str,
    title: str,
    entry_point: Path,
    extra_styles: Sequence[Path] = (),
    connect_source: str = "'none'",
    **context: object,
) -> bytes:
    """Render a page whose content security policy allows only its own inline script and style.

    Args:
        template: The name of a Jinja template in `STATIC_DIRECTORY`.
        title: The document's title.
        entry_point: The module to run. It may import those beside it, and the shared ones.
        extra_styles: The page's own style sheets, which follow the shared ones.
        connect_source: The policy's `connect-src`: where scripts may send requests.
        context: The template's other variables.
    """
    styles = [*(STATIC_DIRECTORY / name for name in _SHARED_STYLES), *extra_styles]
    style = "\n".join(path.read_text("utf-8") for path in styles)
    # An import map of data URLs keeps the modules as they are, in one file that needs no server.
    modules = {
        _get_specifier(path): f"data:text/javascript;base64,{b64encode(path.read_bytes()).decode()}"
        for directory in dict.fromkeys([STATIC_DIRECTORY, entry_point.parent])
        for path in sorted(directory.glob("*.js"))
    }
    nonce = secrets.token_urlsafe()  # imported modules inherit it, and cannot be given a hash
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; "
        f"connect-src {connect_source}; img-src data:; base-uri 'none'; form-action 'none'"
    )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(STATIC_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    page = environment.get_template(template).render(
        title=title,
        style=style,
        modules=modules,
        entry_point=_get_specifier(entry_point),
        nonce=nonce,
        content_security_policy=policy,
        **context,
    )
    return page.encode(errors="backslashreplace")


def _get_specifier(path: Path) -> str:
    """Return the name by which a module is imported, such as "#report/dom.js"."""
    return f"#{path.parents[1].name}/{path.name}"
