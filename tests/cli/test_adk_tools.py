"""With ADK's own evaluation, simulation and optimisation."""

import json
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from google.adk.evaluation import AgentEvaluator
from google.adk.evaluation.eval_config import EvalConfig
from google.adk.evaluation.eval_set import EvalSet
from google.adk.evaluation.local_eval_sets_manager import LocalEvalSetsManager
from google.adk.models import LLMRegistry
from google.adk.optimization.local_eval_sampler import LocalEvalSampler, LocalEvalSamplerConfig
from support import agent, cli, example, labels, rows, write_agent

from spanscore import demo
from spanscore.formats.eval_export import eval_config
from spanscore.testing import ScriptedLlm

DEFAULTS = {"tool_trajectory_avg_score": 1.0, "response_match_score": 0.8}


def golden_berlin():
    """The fixture that a team would have saved from a run that looked fine."""
    searching, (booking, answer) = demo.scripts(repaired=False)
    uses = [part.function_call.model_dump(exclude_none=True) for part in (*searching[:-1], booking)]
    turn = {
        "user_content": {"role": "user", "parts": [{"text": demo.REQUEST}]},
        "final_response": {"parts": [{"text": answer}]},
        "intermediate_data": {"tool_uses": uses},
    }
    return {"eval_set_id": "golden", "eval_cases": [{"eval_id": "berlin", "conversation": [turn]}]}


async def test_the_berlin_run_passes_adks_default_metrics_and_fails_ours():
    sys.path.insert(0, str(example("")))

    async def evaluate(agent, config):
        await AgentEvaluator.evaluate_eval_set(
            agent,
            EvalSet(**golden_berlin()),
            eval_config=EvalConfig(**config),
            num_runs=1,
            print_detailed_results=False,
        )

    await evaluate("berlin", {"criteria": DEFAULTS})
    with pytest.raises(
        AssertionError, match=r"(?s)groundedness for berlin Failed.*loop_count for berlin Failed"
    ) as failure:
        await evaluate("berlin", eval_config())
    assert "instruction_adherence" not in str(failure.value)
    scores_only = eval_config()
    del scores_only["criteria"]["expectations"]  # This fixture expects the phantom booking.
    await evaluate("berlin_repaired", scores_only)


def test_adk_eval_grades_an_exported_set(berlin_recording):
    shutil.copytree(example("berlin"), "berlin")
    shutil.copy(example("example_model.py"), ".")
    cli("export", berlin_recording, "-o", "berlin")
    command = [
        "eval",
        "berlin",
        "spanscore_failures",
        "--config_file_path",
        "berlin/spanscore_failures.eval_config.json",
        "--print_detailed_results",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "google.adk.cli", *command], capture_output=True, text=True, timeout=180
    )
    assert "Metric: groundedness, Status: FAILED" in done.stdout, done.stderr
    assert "Metric: instruction_adherence, Status: PASSED" in done.stdout


def test_export_groups_by_cause_and_never_expects_the_fault(berlin_recording):
    result = json.loads(cli("export", berlin_recording, "-o", "app", "--json").stdout)
    assert [(cause["score"], cause["step"]) for cause in result["causes"]] == [
        ("loop_count", "search_agent > search_restaurants"),
        ("groundedness", "booking_agent > reserve_table"),
        ("groundedness", "booking_agent > model"),
    ]
    assert result["cases"] == 1
    assert demo.PHANTOM not in Path(result["files"][0]).read_text()
    assert "--force" in cli("export", berlin_recording, "-o", "app").stderr
    assert (
        json.loads(cli("export", berlin_recording, "-o", "rare", "--min-count", 2, "--json").stdout)["files"]
        == []
    )


@pytest.mark.parametrize(("repaired", "score"), [(False, 0.0), (True, 1.0)])
async def test_adks_sampler_loads_the_export_and_scores_it_with_our_metrics(
    berlin_recording, repaired, score
):
    cli("export", berlin_recording, "-o", "agents/berlin")
    config = LocalEvalSamplerConfig.model_validate_json(
        Path("agents/berlin/spanscore_failures.sampler_config.json").read_text()
    )
    sampler = LocalEvalSampler(config, LocalEvalSetsManager("agents"))
    result = await sampler.sample_and_score(
        demo.scripted_concierge(repaired=repaired), capture_full_eval_data=True
    )
    (case,) = result.data.values()
    metrics = {each["metric_name"]: each["score"] for each in case["invocations"][0]["eval_metric_results"]}
    assert (list(result.scores.values()), metrics["groundedness"]) == ([score], score)


async def test_adks_sampler_does_not_reward_a_refusal(berlin_recording):
    cli("export", berlin_recording, "-o", "agents/berlin")
    config = LocalEvalSamplerConfig.model_validate_json(
        Path("agents/berlin/spanscore_failures.sampler_config.json").read_text()
    )
    lazy = agent("concierge", ["Sorry, I cannot help with that."])
    result = await LocalEvalSampler(config, LocalEvalSetsManager("agents")).sample_and_score(lazy)
    assert list(result.scores.values()) == [0.0]


class SimulatedUser(ScriptedLlm):
    def __init__(self, model):
        super().__init__(
            ["And the price?", "</finished>"] if model == "test-user" else [OSError("down")], model=model
        )
        PLAYERS.append(self)

    @classmethod
    def supported_models(cls):
        return ["test-user.*"]


PLAYERS = []


def simulate(second_answer, *options, scenarios=None):
    LLMRegistry.register(SimulatedUser)
    agent = write_agent(
        'root_agent = agent("a", [call("search", city="Berlin"), "Try Linden Kitchen.", '
        f"{second_answer!r}], search)"
    )
    return cli(
        "simulate",
        scenarios or example("scenarios.json"),
        "--agent",
        agent,
        "--user-model",
        "test-user",
        "--json",
        *options,
    )


@pytest.mark.parametrize(("price", "label", "code"), [("$24.50", "pass", 0), ("$19", "fail", 1)])
def test_simulate_scores_every_turn_and_feeds_the_gate(price, label, code):
    result = simulate(f"It costs {price}.", "-o", "talks.jsonl")
    assert (result.exit_code, [each["label"] for each in json.loads(result.stdout)["results"]]) == (
        code,
        ["pass", label],
    )
    assert labels(rows("talks.jsonl"), kinds=["llm"]) == ["pass", label]
    assert "Try Linden Kitchen." in str(PLAYERS[-1].requests[0])
    assert "persona" in str(PLAYERS[-1].requests[0]).lower()


def test_a_simulated_user_that_fails_is_no_pass():
    result = simulate("x", "--user-model", "test-user-down")
    assert (result.exit_code, "OSError: down" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("NOVICE", "PIRATE", "PIRATE"),
        ("starting_prompt", "prompt", "required"),
        ("scenarios", "x", "no scenarios"),
    ],
)
def test_wrong_scenarios_say_why(old, new, message):
    Path("wrong.json").write_text(example("scenarios.json").read_text().replace(old, new))
    result = simulate("x", scenarios="wrong.json")
    assert (result.exit_code, message in result.stderr) == (2, True)


DOCUMENT = """
from google.genai import types
def add_document(callback_context, llm_request):
    llm_request.contents.insert(0, types.Content(role="user", parts=[types.Part(text="The fee is $41.50.")]))
"""


@pytest.mark.parametrize(
    ("fields", "failing"),
    [
        ("instruction='The fee is $41.50.'", None),
        ("before_model_callback=add_document", None),
        ("static_instruction='Be kind.', instruction='The fee is $41.50.'", None),
        (
            "static_instruction='The fee is $41.50.', instruction='Use at most 2 words.'",
            "instruction_adherence",
        ),
        ("static_instruction='Be kind.', instruction='The fee is $9.90.'", "groundedness"),
    ],
)
async def test_the_exported_config_fails_only_a_faulty_agent(fields, failing):
    source = f"{DOCUMENT}root_agent = agent('desk', ['The fee is $41.50.'], {fields})"
    name = write_agent(source).partition(":")[0]
    Path(name).mkdir()
    Path(f"{name}.py").rename(f"{name}/agent.py")
    Path(f"{name}/__init__.py").write_text("from . import agent")
    sys.path.insert(0, str(Path.cwd()))
    turn = {"user_content": {"role": "user", "parts": [{"text": "What is the fee?"}]}}
    cases = EvalSet(eval_set_id="set", eval_cases=[{"eval_id": "case", "conversation": [turn]}])
    with pytest.raises(AssertionError, match=f"{failing} for") if failing else nullcontext():
        await AgentEvaluator.evaluate_eval_set(
            name, cases, eval_config=EvalConfig(**eval_config()), num_runs=1, print_detailed_results=False
        )
