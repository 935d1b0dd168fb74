import asyncio
import os
import sys

import pytest
from programs import free_port
from support import example, write_spans

import spanscore
from spanscore import faults
from spanscore.adk.conversing import converse
from spanscore.demo import REQUEST, scripted_concierge
from spanscore.otel import enrichment
from spanscore.testing import ScoredSpans

OWN_VARIABLES = "OTEL_", "SPANSCORE_", "GOOGLE_", "GEMINI_", "PHOENIX_", "LANGFUSE_", "MLFLOW_"


# These start servers or many processes. `scripts/test` leaves them out unless it is given arguments.
SLOW = "tests/stack/", "test_hosts.py", "test_workers.py", "test_server.py", "test_adk_tools.py"


def pytest_itemcollected(item):
    if any(each in item.nodeid for each in SLOW):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path, request):
    """Each test runs in an empty folder with no settings, and fails on any fault that spanscore contained."""
    for name in [] if "live_model" in request.keywords else list(os.environ):
        if name.startswith(OWN_VARIABLES) and name != "SPANSCORE_LIVE_MODEL":
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(faults, "raise_faults", True)
    monkeypatch.setattr(faults, "_last_logged", {})
    monkeypatch.setattr(faults, "_warned", set())
    monkeypatch.setattr(enrichment, "by_auto_enrichment", None)
    monkeypatch.setattr(sys, "path", list(sys.path))
    faults.counts.clear()
    yield
    spanscore.uninstrument()
    # An example's script is part way through, and its call of instrument() must run again.
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(example(""))):
            del sys.modules[name]
    assert not (faults.raise_faults and faults.counts), faults.counts


@pytest.fixture
def containing(monkeypatch):
    """Faults are contained, as in production. The fixture's value counts them."""
    monkeypatch.setattr(faults, "raise_faults", False)
    return faults.counts


@pytest.fixture
def ports(monkeypatch):
    """For a Collector, to which the agent exports."""
    chosen = {f"COLLECTOR_{name}_PORT": free_port() for name in ("GRPC", "HTTP", "METRICS")}
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{chosen['COLLECTOR_HTTP_PORT']}")
    return chosen


@pytest.fixture
def berlin_recording():
    """The Berlin run alone, recorded with its content."""
    with ScoredSpans(capture_content=True) as scored:
        asyncio.run(converse(scripted_concierge(), [REQUEST], session_id="berlin"))
        return write_spans("berlin.jsonl", scored.spans)
