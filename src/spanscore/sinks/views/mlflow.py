"""MLflow's assessments."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from spanscore.sinks.views.annotation import Annotation
from spanscore.sinks.views.view import Outcome, View, outcome_of, url_in
from spanscore.sources import invocations


class Mlflow(View):
    batch_size = 1  # The API takes no more.
    probe = "/api/2.0/mlflow/experiments/search?max_results=1"

    def __init__(self) -> None:
        super().__init__(url_in("MLFLOW_TRACKING_URI"))
        user, password = (os.environ.get(f"MLFLOW_TRACKING_{key}") for key in ("USERNAME", "PASSWORD"))
        if user and password:
            self.session.auth = user, password
        elif token := os.environ.get("MLFLOW_TRACKING_TOKEN"):
            self.session.headers["Authorization"] = f"Bearer {token}"

    def write(self, batch: Sequence[Annotation]) -> Outcome:
        (annotation,) = batch
        path = f"/api/3.0/mlflow/traces/tr-{annotation.trace_id}/assessments"
        assessment = {
            "assessment_id": annotation.id,
            "assessment_name": annotation.name,
            "trace_id": f"tr-{annotation.trace_id}",
            "span_id": annotation.span_id,
            "source": {"source_type": annotation.by.replace("LLM", "LLM_JUDGE"), "source_id": "spanscore"},
            "feedback": {"value": annotation.label if annotation.score is None else annotation.score},
            "rationale": annotation.reason,
            "metadata": {"label": annotation.label},
        }
        response = self.send("POST", path, {"assessment": assessment})
        if response.status_code in (400, 409, 500):
            # MLflow answers alike when it has the assessment already and when it lacks the trace.
            update = {"assessment": assessment, "update_mask": "feedback,rationale,metadata"}
            response = self.send("PATCH", f"{path}/{annotation.id}", update)
        if "RESOURCE_DOES_NOT_EXIST" in response.text and not response.ok:
            return Outcome(early=batch)
        return outcome_of(response, 1)

    def find_trace(self, invocation_id: str) -> str | None:
        if not re.fullmatch(r"[\w-]{8,}", invocation_id):  # It goes into a filter, which has no escapes.
            raise NotImplementedError
        experiment = {"experiment_id": os.environ.get("MLFLOW_EXPERIMENT_ID") or "0"}
        search = {
            "locations": [{"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": experiment}],
            "filter": f"span.attributes.`{invocations.ATTRIBUTE}` LIKE '%{invocation_id}%'",
            "max_results": 1,
        }
        response = self.send("POST", "/api/3.0/mlflow/traces/search", search)
        traces = None if outcome_of(response, 1).refused else response.json().get("traces")
        return str(traces[0]["trace_id"]).removeprefix("tr-") if traces else None
