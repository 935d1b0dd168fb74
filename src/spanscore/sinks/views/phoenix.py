"""Phoenix's span annotations."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from opentelemetry.util.re import parse_env_headers

from spanscore.sinks.views.annotation import Annotation
from spanscore.sinks.views.view import Outcome, View, outcome_of, url_in


class Phoenix(View):
    def __init__(self) -> None:
        variables = "PHOENIX_ENDPOINT", "PHOENIX_COLLECTOR_ENDPOINT", "PHOENIX_BASE_URL"
        super().__init__(
            url_in(*variables, default="http://127.0.0.1:6006").rstrip("/").removesuffix("/v1/traces")
        )
        if key := os.environ.get("PHOENIX_API_KEY"):
            self.session.headers["Authorization"] = f"Bearer {key}"
        self.session.headers.update(
            parse_env_headers(os.environ.get("PHOENIX_CLIENT_HEADERS", ""), liberal=True)
        )

    def write(self, batch: Sequence[Annotation]) -> Outcome:
        # Without `sync`, Phoenix drops an annotation in silence if its span does not come.
        response = self.send("POST", "/v1/span_annotations?sync=true", {"data": list(map(_body, batch))})
        early = [each for each in batch if response.status_code == 404 and each.span_id in response.text]
        if not early:
            return outcome_of(response, len(batch))
        # One missing span refuses the whole batch.
        rest = [each for each in batch if each not in early]
        outcome = self.write(rest) if rest else Outcome()
        return Outcome([*early, *outcome.early], outcome.refused)


def _body(annotation: Annotation) -> dict[str, Any]:
    return {
        "span_id": annotation.span_id,
        "name": annotation.name,
        "annotator_kind": annotation.by,
        "identifier": annotation.id,
        "result": {"label": annotation.label, "score": annotation.score, "explanation": annotation.reason},
    }
