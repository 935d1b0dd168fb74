"""The events of a run: its start, and each finished step. All are immutable and can be pickled."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from spanscore.jsonlike import NO_FIELDS, NO_ITEMS, NULL, Json

Kind = Literal["workflow", "agent", "node", "llm", "tool"]
KINDS: tuple[Kind, ...] = ("workflow", "agent", "node", "llm", "tool")
CONTAINERS: tuple[Kind, ...] = KINDS[:3]
Shape = Literal["sequence", "parallel", "loop", "graph", "cycle"]
Stop = Literal["error", "cancelled", "guard"]
Confirmation = Literal["asked", "given", "refused"]

TRANSFER_TOOL = "transfer_to_agent"
FINISH_TOOL = "finish_task"
INTERRUPTED = "INTERRUPTED"  # The finish reason of a spoken answer that the user broke into.
UNKNOWN = "(unknown)"


class RunId(NamedTuple):
    """`session` is the app, the user and the session id, as far as they are known."""

    session: tuple[str, ...] = ()
    id: str = ""


class SpanRef(NamedTuple):
    """The span of a step. Ids are lower-case hex."""

    trace_id: str
    span_id: str
    name: str | None = None
    flags: int = 1


class RunStart(Struct, frozen=True, kw_only=True):
    """The start of one user turn."""

    run: RunId = RunId()
    session_id: str | None = None
    trace_id: str | None = None
    release: str | None = None  # The resource's `service.version`.
    user_message: str = ""
    state: Mapping[str, Json] = {}
    responses: Json = NO_ITEMS  # Results of earlier calls that came with the message.
    turn: int | None = None
    is_sampled: bool = True  # False for a run that only the guard watches.
    is_private: bool = False  # The request forbids exporting its content, whatever the settings say.
    has_gaps: bool = False  # Some steps are missing, so evidence may be too.
    gap: str | None = None  # A clause on what evidence is missing, if the source knows.
    lacks_instruction: bool = False  # The source does not hold what the agents were told.
    undone: tuple[Json, ...] = ()  # The tool results that a rewind undid, where the source has them.
    is_windowed: bool = False  # The application loads only the session's latest events.
    is_rewound: bool = False  # The session has been rewound, so `turn` may have gone back.
    is_spoken: bool = False  # The message is a transcript.
    unscorable: str | None = None  # Why no step can be scored.

    @property
    def size(self) -> int:
        return len(self.user_message) + self.responses.size + sum(each.size for each in self.state.values())


class BaseStep(Struct, frozen=True, kw_only=True):
    """What every step has. `started` and `finished` are positions in the run's order of events.

    `parent` is the enclosing step as it was when it started, so its `finished` is 0.
    """

    kind: Kind
    name: str
    run: RunId = RunId()
    agent: str | None = None
    parent: BaseStep | None = None
    started: int = 0
    finished: int = 0
    time_ns: int | None = None
    span: SpanRef | None = None
    message_index: int | None = None  # In a transcript, the message that holds the step.
    branch: str | None = None
    stopped: Stop | None = None
    error: str | None = None
    state_delta: Mapping[str, Json] = {}
    state_before: Mapping[str, Json] = {}  # What its parent's own code had changed since the last step.
    escalated: bool = False
    route: str | None = None  # The agent transferred to, or the route that a node emitted.
    guard_action: str | None = None
    guard_rule: str | None = None

    @property
    def decided_at(self) -> int:
        """The position at which the step's input was fixed."""
        return self.started

    @property
    def safe_name(self) -> str:
        """A name that is no content."""
        return self.name

    @property
    def size(self) -> int:
        """About how many bytes of content the step holds."""
        return sum(each.size for each in self.state_delta.values())

    def ancestors(self) -> Iterator[BaseStep]:
        step = self.parent
        while step is not None:
            yield step
            step = step.parent


class ModelCall(BaseStep, frozen=True, kw_only=True):
    kind: Kind = "llm"
    instruction: str | None = None
    template: str | None = None  # A fingerprint of the instruction before state was filled in.
    context: tuple[str, ...] = ()  # Text that code put into the prompt.
    injected: tuple[str, ...] = ()  # The parts of `instruction` that are not its author's words.
    tools: Json = NO_FIELDS  # Each tool's `description` and JSON Schema `parameters`, by name.
    output_schema: Json = NULL
    has_gaps: bool = False  # The model was shown more than the record holds.
    text: str = ""
    own_text: str | None = None  # If code changed the text: the text with the words of that code blanked.
    is_spoken: bool = False  # It is part of a voice conversation.
    calls_tools: bool = False
    sources: Json = NO_ITEMS  # What built-in tools found.
    queries: tuple[str, ...] = ()
    finish_reason: str | None = None  # In capitals. None for an ordinary end.
    has_media: bool = False  # The reply holds an image, audio or a file.
    is_unread: bool = False  # The source could not read the reply.

    @property
    def model(self) -> str | None:
        """A step whose source does not name its model is called "model"."""
        return None if self.name == "model" else self.name

    @property
    def is_answer(self) -> bool:
        """Whether this is a whole, final text, as opposed to a remark before a tool call."""
        return bool(self.text.strip()) and not self.calls_tools and self.finish_reason != INTERRUPTED

    @property
    def written(self) -> str:
        """The words of the text that are the model's."""
        return self.text if self.own_text is None else self.own_text

    @property
    def size(self) -> int:
        texts = (self.text, self.instruction or "", *self.context)
        return super().size + sum(map(len, texts)) + self.tools.size + self.sources.size


class ToolCall(BaseStep, frozen=True, kw_only=True):
    kind: Kind = "tool"
    call_id: str | None = None
    args: Mapping[str, Any] = {}
    result: Json = NULL
    skips_summary: bool = False
    has_media: bool = False  # The result came with an image, audio or a file.
    confirmation: Confirmation | None = None  # The user's, through ADK.
    issued_by: ModelCall | None = None

    @property
    def decided_at(self) -> int:
        return (self.issued_by or self).started

    @property
    def declared_tools(self) -> Json:
        return self.issued_by.tools if self.issued_by else NO_FIELDS

    @property
    def safe_name(self) -> str:
        """The name, unless the model made it up."""
        declared = self.declared_tools.value
        return UNKNOWN if declared and self.name not in declared else self.name

    @property
    def size(self) -> int:
        return super().size + self.result.size + len(str(self.args))


class Container(BaseStep, frozen=True, kw_only=True):
    """A workflow, an agent or a node."""

    result: Json = NULL  # What code produced, in a function node or a custom agent.
    shape: Shape | None = None
    max_iterations: int | None = None
    routes: tuple[str, ...] | None = None  # The routes that lead somewhere. None when any will do.
    target: str | None = None  # The nodes that a graph's route led to.
    descriptions: Mapping[str, str] = {}  # Of the agents in `routes`.
    halt: str | None = None  # Why the guard ended the run here.
    paused: bool = False  # It asked for a confirmation, credentials, input or a long-running tool's result.
    is_remote: bool = False  # Its model works elsewhere, and only the result is seen.
    saw_end: bool = False  # On the outermost step: the run is known to be over, unlike a log that stops.

    @property
    def size(self) -> int:
        return super().size + self.result.size


TYPES: dict[Kind, type[BaseStep]] = {
    **dict.fromkeys(CONTAINERS, Container),
    "llm": ModelCall,
    "tool": ToolCall,
}


def in_sibling_branches(one: BaseStep, other: BaseStep) -> bool:
    """Whether two steps of a run lie in different branches of one fan-out, and so never saw each other."""
    if one.branch == other.branch:
        return False
    lineage = {step.started for step in (one, *one.ancestors())}
    fork = next((step for step in other.ancestors() if step.started in lineage), None)
    if not isinstance(fork, Container) or fork.shape not in ("parallel", "graph", "cycle"):
        return False
    ours, theirs = f"{_branch_under(fork, one)}.", f"{_branch_under(fork, other)}."
    return "." not in (ours, theirs) and not ours.startswith(theirs) and not theirs.startswith(ours)


def _branch_under(fork: BaseStep, step: BaseStep) -> str:
    lineage = (step, *step.ancestors())
    arm = next((each for each in lineage if each.parent and each.parent.started == fork.started), fork)
    return arm.branch or ""
