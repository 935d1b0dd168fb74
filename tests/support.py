"""Helpers for building agents, chats and commands in tests."""

import importlib
import json
import os
import subprocess
import sys
import uuid
from importlib.util import find_spec
from pathlib import Path

import pytest
from click.testing import CliRunner
from google.adk.agents import LlmAgent
from google.genai import types

from spanscore.adk.conversing import USER_ID
from spanscore.cli import main
from spanscore.engine.scoring import Scoring, score_session
from spanscore.otel.file_exporter import otlp_json_line
from spanscore.sources.files.chat import read_chat
from spanscore.sources.files.reading import Reader
from spanscore.testing import ScriptedLlm

ROOT = Path(__file__).parents[1]
HAS_WORKFLOWS = find_spec("google.adk.workflow") is not None
needs_workflows = pytest.mark.skipif(not HAS_WORKFLOWS, reason="Workflow came with ADK 2")

RESTAURANTS = [
    {"name": "Linden Kitchen", "price": 24.5, "rating": 4.6, "vegan": True, "district": "Mitte"},
    {"name": "Spree Garden", "price": 31.0, "rating": 4.1, "vegan": False, "district": "Kreuzberg"},
]


def search(city: str):
    """Find restaurants."""
    return {"restaurants": RESTAURANTS}


def book(restaurant: str):
    """Book a table."""
    return {"status": "ok", "restaurant": restaurant}


def agent(name, script, *tools, **fields):
    return LlmAgent(name=name, model=ScriptedLlm(script), tools=list(tools), **fields)


def value(span, key):
    return span.attributes.get(f"spanscore.{key}")


def values(spans, key):
    return [value(span, key) for span in spans if value(span, key) is not None]


def root(scored, turn=-1):
    return [span for span in scored.spans if value(span, "verdict")][turn]


def answers(scored, key="groundedness.label"):
    return values(scored.named("generate_content"), key)


def calls(scored, tool, key="groundedness.label"):
    return values(scored.named(f"execute_tool {tool}"), key)


def chat(*turns, instruction="", tools=None):
    """A transcript. A turn is "U: text", "A: text", or (tool, args, result)."""
    messages = [{"role": "system", "content": instruction}]
    for at, turn in enumerate(turns):
        if isinstance(turn, str):
            messages.append({"role": "user" if turn[0] == "U" else "assistant", "content": turn[3:]})
        else:
            name, args, result = turn
            made = {"id": f"c{at}", "function": {"name": name, "arguments": json.dumps(args)}}
            messages.append({"role": "assistant", "tool_calls": [made]})
            content = result if isinstance(result, str) else json.dumps(result)
            messages.append({"role": "tool", "tool_call_id": f"c{at}", "content": content})
    return {"id": "chat-1", "messages": messages, "tools": tools}


def scored_chat(*turns, scoring=None, **fields):
    return score_session(read_chat(chat(*turns, **fields)), scoring or Scoring())


def last_score(name, *turns, **fields):
    return scored_chat(*turns, **fields)[-1].steps[-1].scores[name]


def cli(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def run_python(code, *, launcher=(), **variables):
    """Run a script in a process of its own, where it has the global providers to itself."""
    Path("script.py").write_text(code)
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests"), "PYTHONWARNINGS": "ignore"} | variables
    done = subprocess.run(
        [*launcher, sys.executable, "script.py"], env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done


def example(name):
    return ROOT / "examples" / name


def write_spans(path, spans):
    Path(path).write_bytes(b"".join(otlp_json_line([span]) for span in spans))
    return path


def write_chats(path, chats):
    Path(path).write_text("".join(json.dumps(each) + "\n" for each in chats))
    return path


def write_agent(source):
    """A module of its own in the current folder, and the reference to its agent."""
    name = f"agent_{uuid.uuid4().hex}"
    Path(f"{name}.py").write_text(f"from support import *\nfrom spanscore.testing import *\n{source}")
    importlib.invalidate_caches()
    return f"{name}:root_agent"


def rows(*files):
    result = cli("score", *files, "--json")
    assert result.exit_code == 0, result.stderr
    return json_lines(result.stdout)


def labels(score_rows, name="groundedness", kinds=("tool", "llm")):
    return [row["label"] for row in score_rows if row["name"] == name and row["kind"] in kinds]


def metric_points(reader, name):
    scopes = [
        scope for resource in reader.get_metrics_data().resource_metrics for scope in resource.scope_metrics
    ]
    return [
        point
        for scope in scopes
        for metric in scope.metrics
        if metric.name == name
        for point in metric.data.data_points
    ]


async def new_session(runner, **fields):
    return (
        await runner.session_service.create_session(app_name=runner.app_name, user_id=USER_ID, **fields)
    ).id


async def saved_session(runner, session_id):
    """The path of the session as ADK saves it."""
    session = await runner.session_service.get_session(
        app_name=runner.app_name, user_id=USER_ID, session_id=session_id
    )
    Path("saved.session.json").write_text(session.model_dump_json(exclude_none=True))
    return "saved.session.json"


def verdicts(scored):
    return [run.verdict for run in scored.runs]


def verdicts_in(path):
    """Of a file's runs, scored again."""
    recordings = Reader(pytest.fail).recordings([str(path)])
    return [
        run.verdict for each in recordings for runs in each.read() for run in score_session(runs, Scoring())
    ]


def reply_to(events, name, response):
    """The user's answer to ADK's request of this name."""
    asked = next(call for event in events for call in event.get_function_calls() if call.name == name)
    answer = types.FunctionResponse(
        id=asked.id, name=name, response=response(asked.args) if callable(response) else response
    )
    return types.Content(role="user", parts=[types.Part(function_response=answer)])
