"""What a backend's client has to do."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import requests

from spanscore import faults
from spanscore.config import ConfigError
from spanscore.sinks.views.annotation import Annotation

_TIMEOUT_S = 10


class Outcome(NamedTuple):
    early: Sequence[Annotation] = ()  # Their spans have not arrived.
    refused: int = 0  # How many the backend will never take.


class View(ABC):
    """Reads its address and credentials from the vendor's variables. Raises `ConfigError` without them."""

    batch_size = 100
    probe: str  # A path that answers a GET if the server is up and takes the credentials.

    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self.session = requests.Session()

    @abstractmethod
    def write(self, batch: Sequence[Annotation]) -> Outcome:
        """Raises `requests.RequestException` if the whole batch should be tried again later."""

    def find_trace(self, invocation_id: str) -> str | None:
        """None if it has not arrived. Raises `NotImplementedError` if the backend cannot search."""
        raise NotImplementedError

    def deliver(self, batch: Sequence[Annotation]) -> Outcome:
        """`write`, after finding the traces that only an invocation id names."""
        early, refused, located = [], 0, dict[Annotation, Annotation]()
        for each in batch:
            try:
                trace_id = each.trace_id or self.find_trace(each.invocation_id or "")
            except NotImplementedError:
                faults.warn(f"{type(self).__name__} needs feedback from another process to have a trace_id.")
                refused += 1
                continue
            if trace_id:
                located[each._replace(trace_id=trace_id)] = each
            else:
                early.append(each)
        outcome = self.write(list(located)) if located else Outcome()
        return Outcome([*early, *(located[each] for each in outcome.early)], refused + outcome.refused)

    def send(self, method: str, path: str, body: Any = None, **query: Any) -> requests.Response:
        return self.session.request(
            method, self.url + path, params=query, json=body, timeout=_TIMEOUT_S, allow_redirects=False
        )


def outcome_of(response: requests.Response, count: int) -> Outcome:
    if response.status_code in (400, 413, 422):
        return Outcome(refused=count)
    if response.status_code >= 300:
        raise requests.HTTPError(response=response)
    return Outcome()


def url_in(*variables: str, default: str = "") -> str:
    name = next((each for each in variables if os.environ.get(each)), variables[0])
    url = os.environ.get(name) or default
    if not url.startswith(("http://", "https://")):
        raise ConfigError(f"The annotate setting needs {name} to be the server's http:// or https:// URL.")
    return url
