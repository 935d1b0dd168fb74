"""What the privacy settings take out of the spans and log events that leave the gateway."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from spanscore.gateway.messages import (
    SERVICES,
    Item,
    add_values,
    event_name,
    remove_values,
    set_value,
    value_of,
    values_of,
)
from spanscore.otel.attributes import Privacy
from spanscore.otel.redaction import IS_CONTENT, cleaned_attributes
from spanscore.record import codec

_EVENTS = ("gen_ai.", "gcp.", "adk.")
_MAY_QUOTE = re.compile(r"spanscore[.].*[.]reason$|gen_ai[.]evaluation[.]explanation$")
# In the older conventions, an event's message is in attributes such as `content`.
_ABOUT_AN_EVENT = ("gen_ai.", "gcp.", "spanscore.", "event.name", "error.type")


@dataclass(frozen=True)
class Cleaner:
    """With `strips`, all content is removed, as collector/overlays/strip-content.yaml does."""

    privacy: Privacy
    strips: bool

    def clean_span(self, item: Item, *, keeps_record: bool) -> None:
        """Call this before scores are added. They are written under the same settings."""
        span = item.message
        if self.strips or not keeps_record:
            remove_values(span.attributes, [codec.ATTRIBUTE])
        if self.strips or self.privacy.redact or _is_openinference(item.origin):
            self._clean(span.attributes)
            for event in span.events:
                self._clean(event.attributes, is_a_message=event.name.startswith(_EVENTS))
            if span.status.message:
                span.status.message = "" if self.strips else self.privacy.redacted(span.status.message)

    def clean_log(self, record: Any) -> None:
        if not (self.strips or self.privacy.redact):
            return
        is_a_message = event_name(record).startswith(_EVENTS)
        self._clean(record.attributes, is_a_message=is_a_message)
        if is_a_message and self.strips:
            record.ClearField("body")
        elif is_a_message:
            set_value(record.body, self.privacy.redacted(value_of(record.body)))

    def _clean(self, pairs: Any, *, is_a_message: bool = False) -> None:
        values = values_of(pairs)
        plain = [
            key
            for key in values
            if _MAY_QUOTE.match(key) or (is_a_message and not key.startswith(_ABOUT_AN_EVENT))
        ]
        if self.strips:
            remove_values(pairs, [*plain, *filter(IS_CONTENT.match, values)])
            return
        cleaned = {key: self.privacy.redacted(values[key]) for key in plain}
        cleaned |= cleaned_attributes(values, self.privacy)
        if codec.ATTRIBUTE in values and self.privacy.redact:
            cleaned[codec.ATTRIBUTE] = self._redacted_record(values[codec.ATTRIBUTE])
        remove_values(pairs, cleaned)
        add_values(pairs, {key: value for key, value in cleaned.items() if value is not None})

    def _redacted_record(self, text: Any) -> str | None:
        """A record that cannot be read cannot be redacted, so it is left out."""
        try:
            return codec.redacted(text, self.privacy.redacted)
        except (ValueError, TypeError, KeyError, AttributeError):
            return None


@lru_cache(maxsize=256)
def _is_openinference(origin: bytes) -> bool:
    """It exports a user's message whole, and so a credential that the message carries."""
    scope = SERVICES["traces"].request.FromString(origin).resource_spans[0].scope_spans[0].scope
    return bool(scope.name.startswith("openinference"))
