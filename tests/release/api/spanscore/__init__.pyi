# The public names of release 31cd2d5.
# ruff: noqa: F821

class DriftDetector:
    def __init__(self, baseline_scores): ...
    def update(self, score): ...

class GoogleADKInstrumentor:
    def instrumentation_dependencies(self): ...

class Guard:
    grounded_tools: object
    max_repeats: object
    max_iterations: object
    shadow: object
    fail_closed: object
    def __init__(
        self, *, grounded_tools=(), max_repeats=None, max_iterations=None, shadow=False, fail_closed=False
    ): ...

class Run:
    session_id: object
    user_message: object
    state: object
    steps: object
    verdict: object
    root: object

class Score:
    name: object
    score: object
    label: object
    reason: object
    latency_ms: object
    findings: object
    scorer: object
    safe_reason: object
    details: object
    inherited: object
    def __init__(
        self,
        name="",
        score=None,
        label=None,
        reason="",
        latency_ms=0.0,
        findings=(),
        *,
        scorer=LOCAL,
        safe_reason=None,
        details=(),
        inherited=False,
    ): ...
    passed: object
    def __bool__(self): ...

class Step:
    kind: object
    name: object
    agent: object
    parent: object
    children: object
    error: object
    args: object
    result: object
    instruction: object
    text: object
    route: object
    scores: object

async def aevaluate(name, /, *, model="local", **inputs): ...
def enable_auto_enrichment(): ...
def evaluate(name, /, *, model="local", **inputs): ...
def flush(timeout=5.0): ...
def instrument(
    *,
    service_name=None,
    tracer_provider=None,
    meter_provider=None,
    logger_provider=None,
    sample_rate=None,
    capture_content=None,
    model=None,
    scorers=(),
    guard=None,
    config=None,
    redact=None,
    expected_route=None,
    **settings,
): ...
def scorer(name, *, on="llm", version="1"): ...
def uninstrument(): ...
