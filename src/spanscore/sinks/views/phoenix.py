"""Phoenix's span annotations."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from opentelemetry.util.re import parse_env_headers

from spanscore.sinks.views.annotation import Annotation
from spanscore.sinks.views.view import Outcome, View, outcome_of, url_in
from spanscore.sources import invocations


class Phoenix(View):
    probe = "/v1/projects"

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
        of_spans = self._write("span", [each for each in batch if each.span_id])
        of_traces = self._write("trace", [each for each in batch if not each.span_id])
        return Outcome([*of_spans.early, *of_traces.early], of_spans.refused + of_traces.refused)

    def _write(self, kind: str, batch: Sequence[Annotation]) -> Outcome:
        if not batch:
            return Outcome()
        ids = {each: each.span_id or each.trace_id for each in batch}
        data = [{f"{kind}_id": ids[each]} | _body(each) for each in batch]
        # Without `sync`, Phoenix drops an annotation in silence if its span does not come.
        response = self.send("POST", f"/v1/{kind}_annotations", {"data": data}, sync="true")
        early = [each for each in batch if response.status_code == 404 and ids[each] in response.text]
        if not early:
            return outcome_of(response, len(batch))
        # One missing span refuses the whole batch.
        outcome = self._write(kind, [each for each in batch if each not in early])
        return Outcome([*early, *outcome.early], outcome.refused)

    def find_trace(self, invocation_id: str) -> str | None:
        project = quote(os.environ.get("PHOENIX_PROJECT_NAME") or "default", safe="")
        wanted = f"{invocations.ATTRIBUTE}:{json.dumps(invocation_id)}"
        response = self.send("GET", f"/v1/projects/{project}/spans", attribute=wanted, limit=1)
        if response.status_code == 404 or outcome_of(response, 1).refused:
            return None
        # An older Phoenix ignores the filter.
        spans = [each for each in response.json()["data"] if invocation_id in each["attributes"].values()]
        return str(spans[0]["context"]["trace_id"]) if spans else None


def _body(annotation: Annotation) -> dict[str, Any]:
    return {
        "name": annotation.name,
        "annotator_kind": annotation.by,
        "identifier": annotation.id,
        "result": {"label": annotation.label, "score": annotation.score, "explanation": annotation.reason},
    }
