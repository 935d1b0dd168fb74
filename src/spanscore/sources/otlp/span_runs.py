"""Runs from spans that have no spanscore record."""

from __future__ import annotations

from itertools import groupby
from typing import Any

from spanscore.record.builder import Draft, RecordedRun, RunBuilder
from spanscore.record.steps import SpanRef
from spanscore.scorers.facts import TRAITS
from spanscore.sources.fields import release_in
from spanscore.sources.genai_content import Message
from spanscore.sources.otlp import cuts
from spanscore.sources.otlp.span import Span
from spanscore.sources.otlp.span_content import ModelCall, call_id_of, read_model_call, read_tool_call
from spanscore.sources.otlp.span_tree import Node, in_order, only_seems_early, run_trees
from spanscore.sources.otlp.written_scores import read_scores, score_names, written_verdict

NO_CONTENT = (
    "The trace holds no content. In the agent, give spanscore capture_content=True or record_only=True. For "
    "an agent without spanscore, set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY."
)
_NO_PROMPT = "The trace lacks the prompts"
_UNSEEN_FILE = "The model was shown an image or a file, which cannot be read"
_UNSEEN_FINDS = "The model had a built-in tool, such as a search, whose finds the trace lacks"
_SESSION_KEYS = ("gen_ai.conversation.id", "session.id", "gcp.vertex.agent.session_id")
_FACTS = (
    "loop.iterations",
    "loop.iteration",
    "loop.limit",
    "loop.exit",
    "guard.action",
    "guard.rule",
    "tool.error",
    "refusal",
    "first_failure",
    "ending",
    *TRAITS,
)


def session_of(span: Span) -> str | None:
    return next((str(span.attributes[key]) for key in _SESSION_KEYS if span.attributes.get(key)), None)


def read_span_runs(
    spans: list[Span], session_id: str | None, seen: set[int] | None = None
) -> list[RecordedRun]:
    """To read a session a piece at a time, give each call the same `seen`."""
    by_trace = groupby(sorted(spans, key=lambda span: span.trace_id), lambda span: span.trace_id)
    trees = [(trace_id, tree) for trace_id, trace in by_trace for tree in run_trees(list(trace))]
    seen = set() if seen is None else seen
    return [
        _Builder(RunBuilder(session_id=session_id, trace_id=trace_id), seen).build(tree)
        for trace_id, tree in sorted(trees, key=lambda each: each[1].start_ns)
    ]


class _Builder:
    """`seen` holds a hash of each message that the session has had, since each prompt repeats the history."""

    def __init__(self, run: RunBuilder, seen: set[int]) -> None:
        self._run = run
        self._seen = seen
        self._nodes: dict[Draft, Node] = {}
        self._calls: dict[Draft, ModelCall] = {}
        self._children: dict[Draft | None, list[Draft]] = {}

    def build(self, tree: Node) -> RecordedRun:
        run = self._run
        ticks: list[tuple[int, int, Draft, bool]] = []
        self._place(tree, None, tree.start_ns, ticks)
        for _, _, step, starts in sorted(ticks, key=lambda tick: tick[:2]):
            if starts:
                self._children.setdefault(step.parent, []).append(run.start(step, step.parent))
            else:
                run.finish(step)
        self._link_calls()
        resources = (node.span.resource for node in self._nodes.values() if node.span)
        run.fields["release"] = release_in(next(resources, {}))
        if score_names(tree.attributes) or "spanscore.verdict" in tree.attributes:
            return self._with_live_scores()
        if self._calls or any(step["args"] or step["result"] is not None for step in run.drafts):
            self._fill_from_messages()
        else:
            run.fields["unscorable"] = NO_CONTENT
        return run.build()

    def _place(
        self, node: Node, parent: Draft | None, not_before: int, ticks: list[tuple[int, int, Draft, bool]]
    ) -> int:
        """Give the step and those below it their times, each within its parent's, and return its end."""
        step, start = self._step(node, parent), max(node.start_ns, not_before)
        ticks.append((start, len(ticks), step, True))
        end = earliest = start
        children = in_order(node.children)
        for child, following in zip(children, [*children[1:], None], strict=False):
            if child.kind == "llm" and following:
                # Older ADK keeps a model's span open while its tools run.
                child.end_ns = min(child.end_ns, following.start_ns)
            end = max(end, self._place(child, step, earliest, ticks))
            if following and only_seems_early(following, child, end):
                earliest = end
            elif following and not step.is_leaf and child.kind == following.kind == "agent":
                step["shape"] = "parallel" if following.start_ns < child.end_ns else step["shape"]
        end = max(end, node.end_ns)
        ticks.append((end, len(ticks), step, False))
        return end

    def _step(self, node: Node, parent: Draft | None) -> Draft:
        attributes, span = node.attributes, node.span
        named = {
            "tool": ("gen_ai.tool.name", "tool.name"),
            "agent": ("gen_ai.agent.name", "agent.name"),
            "llm": ("gen_ai.request.model", "llm.model_name", "gen_ai.response.model"),
        }
        fallback = span.name.partition(" ")[2].strip("[]") or span.name if span else "run"
        fallback = "model" if node.kind == "llm" and span and fallback == span.name else fallback
        name = str(
            next((attributes[key] for key in named.get(node.kind, ()) if attributes.get(key)), fallback)
        )
        step = Draft(node.kind, name, name if node.kind == "agent" else None, time_ns=node.start_ns)
        if parent:
            step.parent, step.agent = parent, parent.agent if step.is_leaf else step.agent
            step.branch = f"{parent.branch or ''}.{name}" if node.kind == "agent" else parent.branch
        if span:
            step["span"] = SpanRef(span.trace_id, span.span_id, span.name)
            step["stopped"] = "error" if span.status == 2 else None
        if node.kind == "tool":
            step["args"], step["result"] = read_tool_call(attributes)
            step["call_id"] = call_id_of(attributes)
            if span and step["stopped"] and step["result"] is None:
                step["error"] = span.status_message or "error"
        elif node.kind == "llm" and (call := read_model_call(attributes)):
            self._calls[step] = call
            step.fields.update(
                instruction=call.instruction,
                tools=call.tools,
                sources=call.sources + [each for message in call.reply for each in message.found],
                has_gaps=call.may_search or any(message.has_gaps for message in call.reply),
                queries=call.queries,
                text="".join(message.text for message in call.reply),
                calls_tools=any(message.calls for message in call.reply),
                has_media=any(message.has_media for message in call.reply),
                is_unread=not call.reply,
                finish_reason=call.finish_reason,
                error=call.error,
            )
        elif node.kind == "llm":
            step["is_unread"] = True
        self._nodes[step] = node
        return step

    def _link_calls(self) -> None:
        for siblings in self._children.values():
            issuer = None
            for step in siblings:
                if step.kind == "llm":
                    issuer = step
                elif step.kind == "tool" and issuer:
                    step["issued_by"], issuer["calls_tools"] = issuer, True

    def _fill_from_messages(self) -> None:
        run = self._run
        tools = [step for step in run.drafts if step.kind == "tool"]
        for step in tools:
            self._fill_call(step)
        self._seen.update(hash(repr(step["result"])) for step in tools)
        ids = {step["call_id"] for step in tools} - {None}
        for at, step in enumerate(each for each in run.drafts if each in self._calls):
            prompt = self._calls[step].prompt
            if not _is_inside_a_tool(step):
                said = [message.text for message in prompt if _is_the_users(message)]
                if at == 0 and said:
                    run.fields["user_message"] = said.pop()
                    self._seen.add(hash(repr(run.fields["user_message"])))
                step["context"] = self._unseen(said)
            step["sources"] = step["sources"] + self._unseen(
                [result for message in prompt for call_id, _, result in message.results if call_id not in ids]
                + [each for message in prompt for each in message.found]
            )
        self._note_gaps(tools)

    def _note_gaps(self, tools: list[Draft]) -> None:
        """An agent's later call needs no prompt of its own: the first and the tools' spans have it all."""
        firsts: dict[Draft | None, ModelCall] = {}
        for step, call in self._calls.items():
            first = firsts.setdefault(step.parent, call)
            if call.is_cut or not call.prompt:
                step["instruction"], step["tools"] = (
                    call.instruction or first.instruction,
                    call.tools or first.tools,
                )
        calls, prompts = self._calls.values(), [each for call in self._calls.values() for each in call.prompt]
        lacks_a_result = any(
            step["result"] is None and not step["error"] and step.name != "transfer_to_agent"
            for step in tools
        )
        is_cut, saw_media = (
            any(call.is_cut for call in firsts.values()),
            any(call.saw_media for call in calls),
        )
        has_prompts = any(call.prompt for call in calls)
        causes = {
            cuts.CAUSE: is_cut or any(cuts.is_cut(step["result"]) for step in tools),
            _NO_PROMPT: not has_prompts,
            _UNSEEN_FILE: saw_media or any(each.has_media and _is_the_users(each) for each in prompts),
            _UNSEEN_FINDS: any(step["has_gaps"] for step in self._calls),
        }
        self._run.fields["gap"] = next((cause for cause, holds in causes.items() if holds), None)
        self._run.fields["has_gaps"] = is_cut or saw_media or lacks_a_result or not has_prompts

    def _fill_call(self, step: Draft) -> None:
        """What a tool span lacks is in the model's reply before it, and in the prompt after it."""
        asked, siblings = self._calls.get(step["issued_by"]), self._children[step.parent]
        made = [
            call
            for message in (asked.reply if asked else ())
            for call in message.calls
            if call.name == step.name
        ]
        rank = sum(
            other.name == step.name
            and other["issued_by"] is step["issued_by"]
            and other.started < step.started
            for other in siblings
        )
        by_id = (each for each in made if each.id and each.id == step["call_id"])
        if call := next(by_id, made[rank] if rank < len(made) else None):
            step["args"], step["call_id"] = step["args"] or call.args, step["call_id"] or call.id
        later = (
            self._calls[each] for each in siblings if each.started > step.started and each in self._calls
        )
        if (step["result"] is None or cuts.is_cut(step["result"])) and (following := next(later, None)):
            results = [each for message in following.prompt for each in message.results]
            last = [
                each
                for message in following.prompt[-1:]
                for each in message.results
                if each[1] in (None, step.name)
            ]
            same_id = (each for each in results if each[0] and each[0] == step["call_id"])
            match = next(same_id, last[rank] if rank < len(last) else None)
            step["result"] = match[2] if match else step["result"]

    def _unseen(self, values: list[Any]) -> list[Any]:
        fresh = [value for value in values if hash(repr(value)) not in self._seen]
        self._seen.update(hash(repr(value)) for value in fresh)
        return fresh

    def _with_live_scores(self) -> RecordedRun:
        run = self._run
        attributes = {step.started: self._nodes[step].attributes for step in run.drafts}
        facts = {
            started: {key: own[f"spanscore.{key}"] for key in _FACTS if f"spanscore.{key}" in own}
            for started, own in attributes.items()
        }
        verdict = written_verdict(attributes[run.root.started])
        return run.build(
            scores=read_scores(run, attributes), facts=facts, verdict=verdict, was_scored_live=True
        )


def _is_inside_a_tool(step: Draft) -> bool:
    return step.parent is not None and (step.parent.kind == "tool" or _is_inside_a_tool(step.parent))


def _is_the_users(message: Message) -> bool:
    return message.role == "user" and bool(message.text) and not message.text.startswith("For context:")
