"""Writing a command's scores to the backends' own views."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from spanscore.cli.common import BadInput, note
from spanscore.config import ConfigError, Settings
from spanscore.otel.attributes import Privacy
from spanscore.run import Run
from spanscore.sinks.views.annotation import Annotation, annotations_of
from spanscore.sinks.views.sink import ViewSink

_PATIENCE_S = 20.0


def annotations_in(runs: Iterable[Run], privacy: Privacy) -> list[Annotation]:
    return [
        annotation
        for run in runs
        for step in run.steps
        for annotation in annotations_of(
            step.record, step.record.span, step.scores, None if step.parent else run.verdict, privacy
        )
    ]


class Annotator:
    """No agent waits on a command, so it waits for a slow backend rather than drop scores."""

    def __init__(self, settings: Settings) -> None:
        try:
            self._writers = ViewSink(settings.annotate, Privacy()).writers
        except ConfigError as error:
            raise BadInput(str(error)) from None

    def add(self, annotations: Sequence[Annotation]) -> None:
        for writer in self._writers:
            if writer.is_crowded and not writer.flush(_PATIENCE_S, while_it_moves=True):
                writer.close()
            writer.add(annotations)

    def finish(self) -> bool:
        """Whether every score was written."""
        for writer in self._writers:
            writer.flush(_PATIENCE_S, while_it_moves=True)
            writer.close()
            written, dropped = writer.counts["written"], writer.counts["dropped"]
            if dropped:
                note(
                    f"error: {dropped:,} of {written + dropped:,} scores did not reach {writer.name}. "
                    "It must be up and have the spans, which --endpoint sends."
                )
            else:
                note(f"Wrote {written:,} scores to {writer.name}.")
        return not any(writer.counts["dropped"] for writer in self._writers)
