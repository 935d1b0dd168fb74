"""`run_live`: one connection, scored as a run for each turn.

ADK's frames stay open as long as the connection. When a turn ends their steps finish, and each frame gets a
new one. The engine hears of a turn only once the model does something in it.
"""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any

from google.adk.agents import InvocationContext
from google.adk.events import Event
from msgspec.structs import replace

from spanscore import faults
from spanscore.jsonlike import Json
from spanscore.record.builder import Draft
from spanscore.record.steps import INTERRUPTED, BaseStep, ToolCall
from spanscore.sources.adk.events import take_event
from spanscore.sources.adk.injected import written_into_template
from spanscore.sources.adk.live_run import Frame, current_frame
from spanscore.sources.adk.prompts import user_text
from spanscore.sources.adk.replies import read_request
from spanscore.sources.adk.run_start import begin_run, new_run

_MAX_WAITS = 2  # How many answers a turn may have while one of its calls is running.
_LASTING = ("span", "shape", "max_iterations", "is_remote")


class _UserWords:
    """What the user has said or typed in one turn. A transcript comes in pieces, and then whole."""

    def __init__(self, *earlier: str) -> None:
        self._whole, self._pieces = [text for text in earlier if text], ""

    def add(self, text: str, *, is_piece: bool = False) -> None:
        if is_piece:
            self._pieces += text
        else:
            self._whole, self._pieces = [*self._whole, text], ""

    def __str__(self) -> str:
        return " ".join(filter(None, map(str.strip, (*self._whole, self._pieces))))


class Voice:
    """`root` is the frame of the runner."""

    def __init__(self, root: Frame, context: InvocationContext) -> None:
        self._root, self._live, self._context = root, root.live, context
        self._agent = root.subject.root
        self._words = _UserWords()
        self._typed_ahead: list[str] = []
        self._sent_unreadable = False
        self._pieces = ""  # Of the model's speech, since its transcript was last given whole.
        self._taken = ""  # Those that went into a reply before a call. The whole transcript repeats them.
        self._open_turn()
        self._live.builder.start(root.step)

    def _open_turn(self) -> None:
        live = self._live
        live.builder, live.finished, live.guard_state = new_run(self._root, self._context), [], None
        self._has_begun, self._earlier_events = False, len(self._context.session.events)
        self._early: list[BaseStep] = []
        self._long_running: set[str] = set()
        self._waits = 0

    def begin(self) -> None:
        if self._has_begun:
            return
        self._has_begun, run = True, self._live.builder
        for frame in _tree(self._root):
            frame.user_text, frame.step["time_ns"] = str(self._words), time.time_ns()
            if span := frame.step["span"]:
                run.fields["trace_id"] = run.fields["trace_id"] or span.trace_id
        run.fields.update(is_spoken=True, has_gaps=self._sent_unreadable)
        own_events = len(self._context.session.events) - self._earlier_events
        begin_run(self._root, run, self._context, self._agent, own_events)
        for step in self._early:
            self._live.engine.submit(step)

    def submit(self, frame: Frame) -> None:
        """A frame has finished for good."""
        step = frame.step
        if step["result"] is not None or step["stopped"] == "error":
            self.begin()
        if self._has_begun:
            self._hand_on(frame)
        else:
            # Its span does not wait for a turn that may never begin.
            self._early.append(replace(step.frozen, span=None))
        if step["span"] and not step.is_leaf and not _is_in_a_tool(frame):
            self._live.spans.end_turns(step["span"])

    def _hand_on(self, frame: Frame) -> None:
        if frame.step["span"] and not frame.step.is_leaf and not _is_in_a_tool(frame):
            self._live.spans.expect_turn(frame.step["span"])
        self._live.engine.submit(frame.step.frozen)

    def take_request(self, queue: Any, request: Any) -> None:
        """What the application sends to the model."""
        if queue is not self._context.live_request_queue:
            return
        if request.blob:
            is_audio = (request.blob.mime_type or "").startswith("audio/")
            self._sent_unreadable |= not (
                is_audio and getattr(self._context.run_config, "input_audio_transcription", None)
            )
        if text := user_text(request.content):
            self._words.add(text)
            self._typed_ahead += [text] if self._has_begun else []
        for part in (request.content and request.content.parts) or ():
            if part.function_response:
                self._take_late_result(part.function_response)

    def _take_late_result(self, response: Any) -> None:
        """ADK sends each tool's result this way too, and those are known."""
        result = Json.capture(response.response)
        if not any(isinstance(step, ToolCall) and step.result == result for step in self._live.finished):
            self._root.start(Draft("node", response.name or "result", result=result)).finish()

    def take_event(self, agent: Frame, event: Event) -> None:
        if heard := event.input_transcription:
            self._words.add(heard.text or "", is_piece=bool(event.partial))
            return
        self._long_running.update(event.long_running_tool_ids or ())
        if _is_reply(event):
            if not event.get_function_calls():
                # ADK sends no result for a long-running tool that returns nothing.
                self._give_up_on(lambda call: call["call_id"] in self._long_running)
            self._open_reply(agent)
            event = self._less_repeated_speech(event)
        if _is_reply(event) or event.content or event.actions.state_delta or _open_reply_of(agent):
            take_event(agent, event)
        if event.turn_complete or event.interrupted:
            self._end_turn(agent, is_interrupted=bool(event.interrupted))

    def _open_reply(self, agent: Frame) -> None:
        if _open_reply_of(agent) is None:
            # Calls that are still running stay open: the model goes on speaking meanwhile.
            call = agent.last_model_call = agent.start(
                Draft("llm", "model", agent.step.agent, is_spoken=True)
            )
            call.on_finish = partial(self._finish_reply, call, agent.subject)

    def _less_repeated_speech(self, event: Event) -> Event:
        said = event.output_transcription
        if said is None:
            return event
        if event.partial:
            self._pieces += said.text or ""
            return event
        rest = (said.text or "").removeprefix(self._taken)
        self._pieces = self._taken = ""
        return event.model_copy(update={"output_transcription": said.model_copy(update={"text": rest})})

    def _finish_reply(self, call: Frame, subject: Any) -> None:
        agent, step, words = call.container(), call.step, str(self._words)
        self._taken = self._pieces
        if agent.request is not None:
            call.injected = [*agent.injected, *written_into_template(subject, self._context.session)]
            read_request(call, agent.request, subject)
            step["output_schema"] = None  # ADK ignores it here.
        # A transcript of the user may lag behind the reply.
        step["context"] = [*(step["context"] or ()), *([words] if words != call.user_text else ())]
        step["has_gaps"] = step["has_gaps"] or not words or self._sent_unreadable or agent.request is None
        step["is_unread"] = bool(step["has_media"] and not step["text"] and not step["calls_tools"])

    def _end_turn(self, agent: Frame, *, is_interrupted: bool) -> None:
        reply = _open_reply_of(agent)
        if reply and is_interrupted:
            reply.step["finish_reason"] = INTERRUPTED
        if reply:
            reply.finish()
        if not self._has_begun or self._waits_for_a_result(agent):
            return
        since = str(self._words).removeprefix(self._root.user_text) if is_interrupted else ""
        self._words = _UserWords(*([since] if since else self._typed_ahead))
        self._typed_ahead, self._pieces, self._taken = [], "", ""
        self._roll_over()

    def _waits_for_a_result(self, agent: Frame) -> bool:
        """A model may end its turn with a call, or with "one moment", and answer once it has the result."""
        if agent.last_model_call and agent.last_model_call.step["calls_tools"]:
            return True
        self._waits += 1
        self._give_up_on(lambda _: self._waits > _MAX_WAITS)
        return any(each.step.is_leaf for each in _tree(self._root))

    def _give_up_on(self, is_meant: Callable[[Draft], bool]) -> None:
        """Finish calls with no result. One that comes later is still evidence."""
        for call in [each for each in _tree(self._root) if each.step.kind == "tool" and is_meant(each.step)]:
            call.finish()

    def _roll_over(self) -> None:
        frames, live = list(_tree(self._root)), self._live
        self._root.step["saw_end"] = True
        for frame in reversed(frames):
            live.builder.finish(frame.step)
            self._hand_on(frame)
        self._open_turn()
        for frame in frames:
            last = frame.step
            frame.step = Draft(
                last.kind, last.name, last.agent, last.branch, **{key: last[key] for key in _LASTING}
            )
            frame.passes = []
            live.builder.start(frame.step, frame.parent.step if frame.parent else None)
            if frame.is_voice:
                await_speech(frame)


def await_speech(agent: Frame) -> None:
    """No callback announces a live model's first reply, so a finished one stands before it."""
    agent.is_voice, agent.last_model_call = True, Frame(agent.live, Draft("llm", "model"), agent)
    agent.last_model_call.step.finished = 1


def on_live_request(
    wrapped: Callable[..., Awaitable[Any]], queue: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Awaitable[Any]:
    request, frame = wrapped(*args, **kwargs), current_frame()
    voice = frame and frame.live.turns
    return _noted(request, queue, voice) if isinstance(voice, Voice) else request


async def _noted(waiting: Awaitable[Any], queue: Any, voice: Voice) -> Any:
    request = await waiting
    with faults.contained("taps"):
        voice.take_request(queue, request)
    return request


def _open_reply_of(agent: Frame) -> Frame | None:
    call = agent.last_model_call
    return call if call and call.is_open else None


def _is_reply(event: Event) -> bool:
    content, found = event.content, event.grounding_metadata
    has_parts = (
        content is not None
        and content.role != "user"
        and not event.get_function_responses()
        and content.parts
    )
    return bool(
        has_parts or event.output_transcription or event.error_code or (found and found.model_fields_set)
    )


def _is_in_a_tool(frame: Frame) -> bool:
    return any(each.kind == "tool" for each in frame.step.frozen.ancestors())


def _tree(frame: Frame) -> Iterator[Frame]:
    yield frame
    for child in frame.open:
        yield from _tree(child)
