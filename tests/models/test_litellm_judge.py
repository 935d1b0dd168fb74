"""The judge through the real LiteLLM, and a loopback server that speaks OpenAI's API."""

import json

import pytest
from receiver import json_receiver

from spanscore import evaluate

FACT = "The museum is closed on Mondays."
VERDICTS = {"verdicts": [{"number": 1, "quote": "closed on Mondays", "verdict": "yes"}]}
COMPLETION = {
    "choices": [{"message": {"role": "assistant", "content": json.dumps(VERDICTS)}, "finish_reason": "stop"}],
    "usage": {
        "prompt_tokens": 100,
        "completion_tokens": 60,
        "total_tokens": 160,
        "completion_tokens_details": {"reasoning_tokens": 50},
    },
}


@pytest.mark.parametrize(("name", "temperature"), [("gpt-4o", 0), ("gpt-5", None), ("o3", None)])
def test_a_reasoning_model_gives_a_verdict_and_its_tokens_count_once(monkeypatch, name, temperature):
    monkeypatch.setenv("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    monkeypatch.setenv("SPANSCORE_JUDGE_TIMEOUT", "600")  # The first call imports LiteLLM, which is slow.
    from google.adk.models.lite_llm import LiteLlm

    with json_receiver() as server:
        server.answer = COMPLETION
        model = LiteLlm(f"openai/{name}", api_base=server.endpoint, api_key="unused")
        score = evaluate("groundedness", output=FACT, context=FACT, model=model)
    assert (score.label, score.scorer.startswith("judge/")) == ("pass", True)
    assert dict(score.details)["judge.output_tokens"] == 60
    assert [body.get("temperature") for _, _, body in server.requests] == [temperature]
