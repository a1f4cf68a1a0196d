"""A graph as Mermaid or SVG. Nodes get made-up ids, and users' text appears only in escaped labels."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from quorumbus import limits
from quorumbus.analysis.graph import Cluster, Graph, GraphNode
from quorumbus.analysis.reading import Meter
from quorumbus.errors import SetupError

_COLOURS = {
    "PENDING": ("#ffffff", "#8c959f"),
    "RUNNING": ("#ddf4ff", "#0969da"),
    "COMPLETED": ("#dafbe1", "#1a7f37"),
    "FAULTED": ("#ffebe9", "#cf222e"),
    "REJECTED": ("#fff1e5", "#bc4c00"),
    "CANCELLED": ("#eaeef2", "#6e7781"),
    "SKIPPED": ("#eaeef2", "#6e7781"),
}
_PLAIN = ("#f6f8fa", "#57606a")
_MESSAGES = ("event", "signal", "channel")
_LINE_CHARS = 48


def to_mermaid(graph: Graph) -> str:
    ids = {node.id: f"n{number}" for number, node in enumerate(graph.nodes)}
    inside: dict[str | None, list[Cluster | GraphNode]] = defaultdict(list)
    for cluster in graph.clusters:
        ids[cluster.id] = f"c{len(ids)}"
        inside[cluster.parent].append(cluster)
    for node in graph.nodes:
        inside[node.cluster].append(node)

    def declare(cluster: str | None, indent: str) -> Iterator[str]:
        for part in inside[cluster]:
            if isinstance(part, Cluster):
                yield f'{indent}subgraph {ids[part.id]}["{_for_mermaid(part.label)}"]'
                yield from declare(part.id, indent + "  ")
                yield f"{indent}end"
                continue
            shape = '(["{}"])' if part.kind in _MESSAGES else '{{{{"{}"}}}}' if part.meters else '["{}"]'
            label = shape.format("<br>".join(map(_for_mermaid, _lines(part))))
            yield f"{indent}{ids[part.id]}{label}" + (f":::{part.state}" if part.state else "")

    lines = ["flowchart LR", *declare(None, "  ")]
    for edge in graph.edges:
        arrow = "-.->" if edge.kind in ("trigger", "message") else "-->"
        label = f'|"{_for_mermaid(edge.label)}"|' if edge.label else ""
        lines.append(f"  {ids[edge.source]} {arrow}{label} {ids[edge.target]}")
    for state in sorted({node.state for node in graph.nodes if node.state}):
        fill, stroke = _COLOURS[state]
        lines.append(f"  classDef {state} fill:{fill},stroke:{stroke},color:#1f2328")
    return "\n".join(lines) + "\n"


def to_svg(graph: Graph) -> str:
    """Laid out by Graphviz, which pygraphviz's wheels contain. They are large, hence an extra."""
    if (size := len(graph.nodes) + len(graph.edges)) > limits.DRAWN_PARTS:
        raise SetupError(
            f"{graph.definition} has {size:,} nodes and edges, over the limit of {limits.DRAWN_PARTS:,} "
            "for SVG; use Mermaid or JSON"
        )
    try:
        from pygraphviz import AGraph
    except ImportError:
        raise SetupError("SVG needs Graphviz's layout: install quorumbus with its `svg` extra") from None
    drawing = AGraph(
        name="quorumbus", directed=True, rankdir="LR", fontname="Helvetica", fontsize=11, pad=0.2
    )
    drawing.node_attr.update(shape="box", fontname="Helvetica", fontsize=11, margin="0.18,0.08")
    drawing.edge_attr.update(color=_PLAIN[1], fontname="Helvetica", fontsize=9, arrowsize=0.7)
    boxes: dict[str | None, Any] = {None: drawing}
    for cluster in graph.clusters:
        boxes[cluster.id] = boxes[cluster.parent].add_subgraph(
            name=f"cluster{len(boxes)}", label=_for_dot(cluster.label), color="#afb8c1", style="rounded"
        )
    ids = {node.id: f"n{number}" for number, node in enumerate(graph.nodes)}
    for node in graph.nodes:
        fill, stroke = _COLOURS.get(node.state or "", _PLAIN)
        boxes[node.cluster].add_node(
            ids[node.id],
            label="\\n".join(map(_for_dot, _lines(node))),
            shape="ellipse" if node.kind in _MESSAGES else "box",
            style="filled,rounded,dashed" if node.companion else "filled,rounded",
            penwidth=2 if node.meters else 1,
            fillcolor=fill,
            color=stroke,
        )
    for edge in graph.edges:
        style = "dashed" if edge.kind in ("trigger", "message") else "solid"
        drawing.add_edge(ids[edge.source], ids[edge.target], label=_for_dot(edge.label or ""), style=style)
    return str(drawing.draw(format="svg", prog="dot").decode())


def _lines(node: GraphNode) -> Iterator[str]:
    yield node.label
    yield from node.details
    yield from (_reading(meter, is_live=node.state is not None) for meter in node.meters)
    if node.state and node.kind != "event":
        yield node.state + (f" ({node.reason})" if node.reason else "")


def _reading(meter: Meter, is_live: bool) -> str:
    text = f"{meter.kind} {meter.label}" + (", cancels the rest" if meter.cancels else "")
    return f"{meter.kind} {meter.label}: {meter.completed} in, {meter.lost} lost" if is_live else text


def _one_line(text: str) -> str:
    text = "".join(letter if letter.isprintable() else "?" for letter in " ".join(text.split()))
    return text if len(text) <= _LINE_CHARS else text[: _LINE_CHARS - 1] + "…"


def _for_mermaid(text: str) -> str:
    return "".join(c if c.isalnum() or c in " .,-" else f"#{ord(c)};" for c in _one_line(text))


def _for_dot(text: str) -> str:
    """Graphviz expands backslashes and entities in labels, and takes <...> for HTML."""
    return _one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace("\\", "\\\\")
