"""A single-pass GraphML parser that records line numbers.

networkx's reader merges duplicate nodes, creates unknown ones, and ignores `<default>` values
and nested graphs.
"""

from collections import defaultdict
from xml.parsers import expat

from moportfolio.core.errors import InputError, quote_text
from moportfolio.formats.graph.raw_graph import (
    Attributes,
    RawEdge,
    RawGraph,
    RawNode,
    normalize_attribute_name,
)

MAX_DEPTH = 100
MAX_TAGS = 12_000_000
_IS_DIRECTED = {"directed": True, "true": True, "1": True}
_IS_DIRECTED |= {"undirected": False, "false": False, "0": False}


def parse_graphml(text: str) -> RawGraph:
    """Parse one graph, with the nodes and edges of its nested graphs and its default values."""
    if text.count("<") > MAX_TAGS:
        raise InputError(f"the file has more than {MAX_TAGS:,} tags. Export a smaller graph.")
    handler = _GraphmlHandler()
    try:
        handler.parser.Parse(text, True)
    except expat.ExpatError as error:
        raise InputError(
            f"line {error.lineno}, column {error.offset + 1}: not valid XML "
            f"({expat.ErrorString(error.code)}). Repair it, or export the file again."
        ) from None
    return handler.graph


class _GraphmlHandler:
    def __init__(self) -> None:
        self.graph = RawGraph([], [], {})
        self.parser = parser = expat.ParserCreate()
        self._text_parts: list[str] = []
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._handle_start, self._handle_end
        parser.CharacterDataHandler = self._text_parts.append
        parser.StartDoctypeDeclHandler = self._handle_doctype
        self._attribute_names: dict[str, str] = {}  # by key id
        self._key_id = ""  # of the last <key>
        self._defaults: dict[str, Attributes] = defaultdict(dict)  # by domain
        self._edge_defaults: list[bool] = []  # `edgedefault` of each open graph
        self._has_graph = False
        # For each open element, its tag and the dictionary that receives its <data>.
        self._stack: list[tuple[str, Attributes | None]] = [("", None)]
        self._open_attribute: str | None = None  # of the <data> or <default> being read

    def _create_error(self, message: str) -> InputError:
        return InputError(f"line {self.parser.CurrentLineNumber}: {message}")

    def _handle_doctype(self, _name: str, _system: object, _public: object, subset: int) -> None:
        if subset:
            raise self._create_error(
                "the DOCTYPE has definitions, which GraphML needs none of. Remove it."
            )

    def _handle_start(self, tag: str, fields: dict[str, str]) -> None:
        if self._open_attribute is not None:
            # The value is markup, such as yEd's shapes, and not an attribute.
            self._open_attribute = None
            self._stack.append(("data", None))
        if ":" in tag:
            tag = tag.rpartition(":")[2]
        try:
            # Most elements are <data>, so they bypass the stack.
            if tag == "data" and self._stack[-1][1] is not None:
                key = fields["key"]
                # Hand-written files often use the name as the key, and declare none.
                name = self._attribute_names.get(key)
                self._open_attribute = normalize_attribute_name(key) if name is None else name
                self._text_parts.clear()
            else:
                self._open_element(tag, fields)
        except KeyError as error:
            name = error.args[0]
            raise self._create_error(f'this <{tag}> has no {name}. Add {name}="...".') from None

    def _open_element(self, tag: str, fields: dict[str, str]) -> None:
        parent, line = self._stack[-1][0], self.parser.CurrentLineNumber
        attributes = None
        if tag == "edge" and parent == "graph":
            attributes = self._defaults["all"] | self._defaults[tag]
            is_directed = self._edge_defaults[-1]
            if "directed" in fields:
                is_directed = self._parse_direction(fields, "directed")
            edge = RawEdge(fields["source"], fields["target"], is_directed, attributes, line)
            self.graph.edges.append(edge)
        elif tag == "node" and parent == "graph":
            attributes = self._defaults["all"] | self._defaults[tag]
            self.graph.nodes.append(RawNode(fields["id"], attributes, line))
        elif not parent and tag != "graphml":
            raise self._create_error(
                f"this XML starts with {quote_text(tag)} and is not GraphML. Save the graph with "
                "osmnx.save_graphml or networkx.write_graphml."
            )
        elif tag == "graph":
            attributes = self._open_graph(fields, is_outermost=parent == "graphml")
        elif tag == "key":
            self._key_id = fields["id"]
            name = normalize_attribute_name(fields.get("attr.name", self._key_id))
            self._attribute_names[self._key_id] = name
            attributes = self._defaults[fields.get("for", "all")]
        elif tag == "default" and parent == "key":
            self._open_attribute = self._attribute_names[self._key_id]
            self._text_parts.clear()
            return
        elif tag == "hyperedge":
            raise self._create_error("hyperedges are unsupported. Write edges between two nodes.")
        self._stack.append((tag, attributes))
        if len(self._stack) > MAX_DEPTH:
            raise self._create_error(
                f"tags are nested more than {MAX_DEPTH} deep. Check that this is the right file."
            )

    def _open_graph(self, fields: dict[str, str], is_outermost: bool) -> Attributes:
        is_directed = any(self._edge_defaults[-1:])
        if "edgedefault" in fields:
            is_directed = self._parse_direction(fields, "edgedefault")
        self._edge_defaults.append(is_directed)
        if not is_outermost:
            return {}
        if self._has_graph:
            raise self._create_error("a second graph starts here. Keep one in each file.")
        self._has_graph = True
        self.graph.attributes.update(self._defaults["all"] | self._defaults["graph"])
        return self.graph.attributes

    def _handle_end(self, _tag: str) -> None:
        if (name := self._open_attribute) is not None:
            self._stack[-1][1][name] = "".join(self._text_parts).strip()  # type: ignore[index]
            self._open_attribute = None
        elif self._stack.pop()[0] == "graph":
            self._edge_defaults.pop()

    def _parse_direction(self, fields: dict[str, str], name: str) -> bool:
        is_directed = _IS_DIRECTED.get(fields[name].strip().lower())
        if is_directed is None:
            choices = '"true" or "false"' if name == "directed" else '"directed" or "undirected"'
            raise self._create_error(f"{name} is {quote_text(fields[name])}. Write {choices}.")
        return is_directed
