"""Builds runs from a flat list of messages: the common ground of chats, ADK events and eval sets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from spanscore.jsonlike import Json, parse_if_json
from spanscore.record.builder import Draft, RunBuilder
from spanscore.record.steps import INTERRUPTED


class Call(NamedTuple):
    id: str | None
    name: str
    args: dict[str, Any]


class Transcript:
    """With `one_agent`, a run's outermost step is that agent, and else a workflow over the authors."""

    def __init__(self, session_id: str | None, name: str, *, one_agent: bool = False) -> None:
        self._session_id = session_id
        self._name = name
        self._one_agent = one_agent
        self._runs: list[RunBuilder] = []
        self._speakers: dict[str | None, Draft] = {}
        self._waiting: list[Draft] = []
        self._unconfirmed: dict[str | None, Draft] = {}
        self.next_turn = 0
        self.message_index: int | None = None  # Of the message that is being added.
        self._is_rewound = False
        self._undone: tuple[Json, ...] = ()

    def user(self, text: str, *, time_ns: int | None = None, **fields: Any) -> None:
        """Start a turn. `fields` are those of its `RunStart`."""
        goes_on = self._one_agent or fields.get("is_spoken")
        if self._runs and len(self._runs[-1].drafts) == 1 and goes_on:
            self._runs[-1].fields["user_message"] += f"\n{text}"
            return
        if self._runs:
            # Some frameworks end a run by handing a tool's result on as the next message.
            last = self._runs[-1].drafts[-1]
            self._runs[-1].root["saw_end"] = last.kind != "tool" or last["result"] != parse_if_json(text)
        self._close_run()
        run = RunBuilder(
            session_id=self._session_id,
            user_message=text,
            turn=self.next_turn,
            is_rewound=self._is_rewound,
            undone=self._undone,
        )
        self.next_turn += 1
        run.fields |= fields
        root = (
            Draft("agent", self._name, self._name)
            if self._one_agent
            else Draft("workflow", self._name, shape="graph")
        )
        run.start(root)["time_ns"] = time_ns
        self._runs.append(run)

    def rewind(self, turn: int) -> None:
        """Undo the turns from this number on."""
        self.next_turn, self._is_rewound = turn, True
        undone = (step for run in self._runs if (run.fields["turn"] or 0) >= turn for step in run.drafts)
        self._undone += tuple(Json.of(step["result"]) for step in undone if step.kind == "tool")

    def _current(self, time_ns: int | None = None) -> RunBuilder:
        if not self._runs:
            self.user("", time_ns=time_ns, turn=None)
        return self._runs[-1]

    def speaker(
        self, author: str, branch: str | None = None, time_ns: int | None = None, *, is_node: bool = False
    ) -> Draft:
        """The open step of this author. It ends when another author speaks on the same branch."""
        run = self._current(time_ns)
        if self._one_agent:
            return run.root
        current = self._speakers.get(branch)
        if current is None or current.name != author:
            for other in list(self._speakers):
                if (
                    f"{other}.".startswith(f"{branch}.")
                    or f"{branch}.".startswith(f"{other}.")
                    or None in (other, branch)
                ):
                    self._close(self._speakers.pop(other))
            current = Draft("node" if is_node else "agent", author, author, branch, time_ns=time_ns)
            self._speakers[branch] = run.start(current, run.root)
        return current

    def model(
        self, speaker: Draft, text: str, calls: Iterable[Call] = (), name: Any = None, **fields: Any
    ) -> Draft:
        run, calls = self._runs[-1], list(calls)
        name = name[:100] if name and isinstance(name, str) else "model"
        step = Draft("llm", name, speaker.agent, speaker.branch, text=text, calls_tools=bool(calls), **fields)
        step["message_index"] = self.message_index
        run.add(step, speaker)
        for call in calls:
            tool = Draft("tool", call.name, speaker.agent, speaker.branch, call_id=call.id, args=call.args)
            tool["issued_by"], tool["time_ns"] = step, step["time_ns"]
            tool["message_index"] = self.message_index
            self._waiting.append(run.start(tool, speaker))
        return step

    def interrupt(self) -> None:
        """The user broke into what the model was last saying."""
        if (last := self._current().drafts[-1]).kind == "llm":
            last["finish_reason"] = INTERRUPTED

    def hold(self, call: Draft) -> None:
        """The call's result only asks the user to confirm it."""
        call["confirmation"], self._unconfirmed[call["call_id"]] = "asked", call

    def resume(self, call_id: str | None, speaker: Draft, *, is_confirmed: bool) -> None:
        """If this call was held, ADK makes it once more, with no model."""
        if held := self._unconfirmed.pop(call_id, None):
            call = Draft("tool", held.name, speaker.agent, speaker.branch, call_id=call_id, args=held["args"])
            call["confirmation"] = "given" if is_confirmed else "refused"
            self._waiting.append(self._current().start(call, speaker))

    def result(
        self, call_id: str | None, name: str | None, result: Any, inner: Draft | None = None
    ) -> Draft | None:
        """Give a waiting call its result. One whose call is not in this turn is still evidence.

        `inner` is a step that happened inside the call.
        """
        run = self._current()
        matches = [step for step in self._waiting if call_id and step["call_id"] == call_id]
        matches = matches or [
            step for step in self._waiting if name in (None, step.name) and not (call_id and step["call_id"])
        ]
        if not matches:
            run.add(Draft("node", name or "result", result=result), run.root)
            return None
        call = matches[0]
        self._waiting.remove(call)
        call["result"] = result
        if inner:
            inner.branch = call.branch
            run.add(inner, call)
        return run.finish(call)

    def runs(self, *, keep_last: bool = False) -> list[RunBuilder]:
        """A last user message that nobody answered is no run, except with `keep_last`."""
        self._close_run()
        return [run for run in self._runs if keep_last or len(run.drafts) > 1 or run is not self._runs[-1]]

    def _close(self, speaker: Draft) -> None:
        run = self._runs[-1]
        for call in [call for call in self._waiting if call.parent is speaker]:
            self._waiting.remove(run.finish(call))
        run.finish(speaker)

    def _close_run(self) -> None:
        if self._runs and not self._runs[-1].root.finished:
            for speaker in [*self._speakers.values(), self._runs[-1].root]:
                self._close(speaker)
            self._speakers.clear()
