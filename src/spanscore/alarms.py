"""Each finding of a failed score, with an id by which a reader's mark finds it again."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from spanscore.jsonlike import dumps
from spanscore.run import Run, Step
from spanscore.score import Finding, Score


class Alarm(NamedTuple):
    """The id does not depend on the settings, on the order of the files, or on a reason's words."""

    id: str
    step: Step
    score: Score
    finding: Finding | None  # A custom score may have none.


def alarms_at(step: Step, run: Run, turn: int) -> Iterator[Alarm]:
    for score in (each for each in step.scores.values() if each.label == "fail" and not each.inherited):
        place = [
            run.session_id,
            run.trace_id,
            turn,
            run.user_message,
            step.record.started,
            step.text,
            step.args,
        ]
        findings: list[Finding | None] = [each for each in score.findings if isinstance(each, Finding)]
        for finding in findings or [None]:
            what = finding and [finding.kind, finding.value, finding.path, finding.start]
            key = dumps([place, score.name, what]).encode(errors="replace")
            yield Alarm(hashlib.blake2b(key, digest_size=8).hexdigest(), step, score, finding)
