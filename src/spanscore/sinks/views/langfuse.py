"""Langfuse's scores. It takes a score before its span, and links the two later."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from spanscore.config import ConfigError
from spanscore.sinks.views.annotation import Annotation
from spanscore.sinks.views.view import Outcome, View, outcome_of, url_in


class Langfuse(View):
    probe = "/api/public/projects"

    def __init__(self) -> None:
        super().__init__(url_in("LANGFUSE_BASE_URL", "LANGFUSE_HOST", default="https://cloud.langfuse.com"))
        public, secret = os.environ.get("LANGFUSE_PUBLIC_KEY"), os.environ.get("LANGFUSE_SECRET_KEY")
        if not (public and secret):
            raise ConfigError("The annotate setting needs LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY.")
        self.session.auth = public, secret

    def write(self, batch: Sequence[Annotation]) -> Outcome:
        response = self.send("POST", "/api/public/scores", list(map(_body, batch)))
        if response.status_code == 207:
            return Outcome(refused=len(response.json().get("errors") or ()) or 1)
        return outcome_of(response, len(batch))


def _body(annotation: Annotation) -> dict[str, Any]:
    # A score is replaced only if its time is the same, and a live step's differs a little from its span's.
    minute = (annotation.time_ns or time.time_ns()) // (60 * 10**9)
    is_numeric = annotation.score is not None
    return {
        "id": annotation.id,
        "timestamp": datetime.fromtimestamp(60 * minute, UTC).isoformat(),
        "traceId": annotation.trace_id,
        "observationId": annotation.span_id,
        "name": annotation.name,
        "value": annotation.score if is_numeric else annotation.label,
        "dataType": "NUMERIC" if is_numeric else "CATEGORICAL",
        "comment": annotation.reason,
        "metadata": {"label": annotation.label},
    }
