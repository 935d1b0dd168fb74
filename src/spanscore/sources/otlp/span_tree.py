"""The steps among a trace's spans, as a tree. Spans of other kinds are looked through."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from spanscore.record.steps import Kind
from spanscore.sources.otlp.content_events import attributes_with_events
from spanscore.sources.otlp.span import Span

_OPERATIONS: dict[str, Kind] = {
    **dict.fromkeys(("invocation", "invoke_workflow", "CHAIN"), "workflow"),
    **dict.fromkeys(("invoke_agent", "agent_run", "AGENT"), "agent"),
    **dict.fromkeys(("call_llm", "generate_content", "chat", "text_completion", "LLM"), "llm"),
    **dict.fromkeys(("execute_tool", "TOOL", "RETRIEVER"), "tool"),
    **dict.fromkeys(("invoke_node", "execute_node"), "node"),
}
_MAX_DEPTH = 200
_MILLISECOND = 1_000_000


@dataclass(eq=False)
class Node:
    """One step. A model call may be several nested spans, whose attributes are merged."""

    kind: Kind
    span: Span | None
    start_ns: int
    end_ns: int
    attributes: dict[str, Any] = field(default_factory=dict)
    children: list[Node] = field(default_factory=list)


def kind_of(span: Span) -> Kind | None:
    attributes = span.attributes
    if "(merged" in span.name:
        return None
    names = (
        attributes.get("gen_ai.operation.name"),
        span.name.partition(" ")[0],
        attributes.get("openinference.span.kind"),
        attributes.get("llm.request.type"),
    )
    return next((_OPERATIONS[name] for name in names if isinstance(name, str) and name in _OPERATIONS), None)


def run_trees(spans: list[Span]) -> list[Node]:
    """The outermost step of each run in one trace."""
    by_id = {span.span_id: span for span in spans}
    nodes = {
        span.span_id: Node(
            kind, span, span.start_ns, max(span.end_ns, span.start_ns), attributes_with_events(span)
        )
        for span in spans
        if (kind := kind_of(span))
    }
    tops = []
    for node in sorted(nodes.values(), key=lambda each: (each.start_ns, -each.end_ns)):
        above = [nodes[span_id] for span_id in _ancestry(node.span, by_id) if span_id in nodes]
        if node.kind == "llm" and above and above[0].kind == "llm":
            _merge(
                node,
                next(
                    each
                    for each, outer in zip(above, [*above[1:], None], strict=True)
                    if not outer or outer.kind != "llm"
                ),
            )
        elif parent := next(
            (each for each in above if each.kind != "llm" and not _is_inner_chain(each, by_id, nodes)), None
        ):
            parent.children += [] if _is_inner_chain(node, by_id, nodes) else [node]
        else:
            tops.append(node)
    return _with_orphans_housed(tops)


def in_order(siblings: list[Node]) -> list[Node]:
    """Of those that start at once, a model call goes before its own tools, and else the shorter first."""
    below = {(each.span.parent_id, each.start_ns) for each in siblings if each.span}
    return sorted(
        siblings,
        key=lambda each: (
            each.start_ns,
            not (each.span and (each.span.span_id, each.start_ns) in below),
            each.end_ns,
        ),
    )


def only_seems_early(node: Node, previous: Node, previous_end_ns: int) -> bool:
    """JavaScript rounds a span's start to the millisecond, so steps in a row may seem to overlap."""
    overlap = previous_end_ns - node.start_ns
    is_side_by_side = node.kind == previous.kind and 2 * overlap > previous_end_ns - previous.start_ns
    return node.start_ns % _MILLISECOND == 0 and 0 < overlap < 2 * _MILLISECOND and not is_side_by_side


def _ancestry(span: Span | None, by_id: dict[str, Span]) -> list[str]:
    """Nearest first. Parents that run in a circle count as none."""
    found: list[str] = []
    while span is not None and span.parent_id in by_id:
        if len(found) == _MAX_DEPTH:
            if len(set(found)) == len(found):
                raise ValueError(f"spans are nested deeper than {_MAX_DEPTH} levels")
            return []
        found.append(span.parent_id)
        span = by_id[span.parent_id]
    return found


def _is_inner_chain(node: Node, by_id: dict[str, Span], nodes: dict[str, Node]) -> bool:
    """OpenInference has a chain span for every helper. Only the outermost is a step."""
    return node.attributes.get("openinference.span.kind") == "CHAIN" and any(
        each in nodes for each in _ancestry(node.span, by_id)
    )


def _merge(inner: Node, outer: Node) -> None:
    outer.attributes = inner.attributes | outer.attributes
    if inner.span and inner.span.name.startswith("generate_content"):
        outer.span = inner.span


def _with_orphans_housed(tops: list[Node]) -> list[Node]:
    """A step whose parent is missing joins the run that it happened in, or a stand-in for one."""
    runs = [node for node in tops if node.kind == "workflow"]
    homeless: list[Node] = []
    for node in tops:
        if node.kind != "workflow":
            home = next((run for run in runs if run.start_ns <= node.start_ns <= run.end_ns), None)
            (home.children if home else homeless).append(node)
    if len(homeless) == 1 and homeless[0].kind == "agent":
        runs += homeless
    elif homeless:
        runs.append(
            Node("workflow", None, homeless[0].start_ns, max(node.end_ns for node in homeless), {}, homeless)
        )
    return runs
