"""Selects the parser for a graph document."""

import re

from moportfolio.formats.graph.graphml import parse_graphml
from moportfolio.formats.graph.node_link import parse_node_link
from moportfolio.formats.graph.raw_graph import RawGraph

_XML_START = re.compile(r"\s*<")
_XML_ENCODING = re.compile(
    rb"""<\?xml[^>]{0,100}encoding\s*=\s*["'](?!utf-?(?:8|16))([\w.-]+)""", re.I
)


def get_declared_encoding(content: bytes) -> str | None:
    """Return the encoding in an XML declaration, unless it is Unicode, which the bytes show."""
    match = _XML_ENCODING.match(content)
    return match[1].decode() if match else None


def parse_graph_document(text: str) -> RawGraph:
    """Parse GraphML or node-link JSON. Raises InputError with the location of a syntax error."""
    return parse_graphml(text) if _XML_START.match(text) else parse_node_link(text)
