"""Checks from the settings: scored live and from a file, and enforced by the guard."""

import pytest
from google.adk.agents import SequentialAgent
from google.adk.tools import ToolContext
from support import agent, answers, calls, labels, root, rows, value, write_spans

import spanscore
from spanscore import Guard
from spanscore.adk.conversing import USER_ID, converse, runner_for, say
from spanscore.scorers import call_log
from spanscore.testing import assert_passes, call

LABEL, REASON = "instruction_adherence.label", "instruction_adherence.reason"
SAYS = "Credits over 50 need approval."
LIMIT = {
    "name": "credit-limit",
    "tool": "cred*",
    "when": "args.amount > 50",
    "require": 'calls.exists(c, c.name == "escalate" && c.result.approved)',
    "says": SAYS,
}
ONCE = {"name": "once", "tool": "credit", "require": '!calls.exists(c, c.name == "credit")'}
paid = []


def credit(amount: float, note: str = ""):
    paid.append(amount)
    return {"status": "ok"}


def escalate(approve: bool):
    return {"approved": approve}


def verify(tool_context: ToolContext):
    tool_context.state["verified"] = True
    return "done"


def desk(*script, **fields):
    paid.clear()
    fields.setdefault("instruction", f"Be kind. {SAYS}")
    return agent("desk", [*script, "Done."], credit, escalate, verify, **fields)


def checking(*checks):
    return {"agents": {"desk": {"checks": list(checks)}}}


@pytest.mark.parametrize(
    ("script", "label"),
    [
        ([call("credit", amount=50)], "pass"),
        ([call("credit", amount=50.5)], "fail"),
        ([call("escalate", approve=True), call("credit", amount=80)], "pass"),
        ([call("escalate", approve=False), call("credit", amount=80)], "fail"),
        ([[call("escalate", approve=True), call("credit", amount=80)]], "fail"),
        ([call("credit", amount=10**30)], "fail"),
    ],
)
async def test_a_check_scores_its_call_alike_live_in_the_guard_and_from_the_recording(
    scored_spans, tmp_path, script, label
):
    scored_spans.configure(**checking(LIMIT), guard=Guard(checks=["credit-limit"]), capture_content=True)
    await converse(desk(*script), ["A credit, please."])
    assert calls(scored_spans, "credit", LABEL) == [label]
    assert value(root(scored_spans), LABEL) == label
    assert bool(paid) == (label == "pass")
    assert calls(scored_spans, "escalate", LABEL) == []
    lines = "".join(f"{key} = '{text}'\n" for key, text in LIMIT.items())
    (tmp_path / "spanscore.toml").write_text(f"[[agents.desk.checks]]\n{lines}")
    recorded = rows(write_spans("run.jsonl", scored_spans.spans))
    assert labels(recorded, "instruction_adherence", ["tool"]) == [label]


async def test_the_guard_tells_the_model_the_rule_and_shadow_mode_only_records(scored_spans):
    scored_spans.configure(**checking(LIMIT), guard=Guard(checks=["credit-limit"]), sample_rate=0)
    events = await converse(desk(call("credit", amount=80)), ["Go."])
    (response,) = (each.response for event in events for each in event.get_function_responses())
    assert response == {"error": f'credit was not executed: it breaks the rule "credit-limit": {SAYS}'}
    scored_spans.configure(guard=Guard(checks=["credit-limit"], shadow=True))
    await converse(desk(call("credit", amount=80)), ["Go."])
    assert paid == [80]
    assert calls(scored_spans, "credit", "guard.action") == ["blocked", "would_block"]
    assert calls(scored_spans, "credit", "guard.rule") == ["checks", "checks"]


async def test_calls_in_one_reply_count_toward_a_limit(scored_spans):
    scored_spans.configure(**checking(ONCE), guard=Guard(checks=["once"]))
    await converse(desk([call("credit", amount=1), call("credit", amount=2)]), ["Go."])
    assert (paid, calls(scored_spans, "credit", LABEL)) == ([1], ["pass", "fail"])


@pytest.mark.parametrize("restarts", [False, True])
async def test_calls_reach_over_turns_and_replicas_and_a_refused_one_is_none(scored_spans, restarts):
    scored_spans.configure(**checking(LIMIT, ONCE), guard=Guard(checks=["credit-limit", "once"]))
    script = [
        call("credit", amount=80),
        call("escalate", approve=True),
        "Approved.",
        call("credit", amount=80),
    ]
    runner = runner_for(desk(*script))
    await runner.session_service.create_session(app_name="app", user_id=USER_ID, session_id="s")
    await say(runner, "s", "A credit, please.")
    if restarts:
        scored_spans.configure()
    await say(runner, "s", "Go on.")
    assert (paid, calls(scored_spans, "credit", LABEL)) == ([80], ["fail", "pass"])


async def test_state_is_read_as_it_stood_with_what_callbacks_set(scored_spans):
    def reset(callback_context):
        callback_context.state["verified"] = False

    check = {"name": "verified", "tool": "credit", "require": "state.verified"}
    scored_spans.configure(agents={"*": {"checks": [check]}}, guard=Guard(checks=["verified"]))
    first = desk(
        call("credit", amount=1), call("verify"), call("credit", amount=2), before_agent_callback=reset
    )
    second = agent("later", [call("credit", amount=3), "Done."], credit)
    await converse(
        SequentialAgent(name="both", sub_agents=[first, second]), ["Go."], state={"verified": True}
    )
    assert (paid, calls(scored_spans, "credit", LABEL)) == ([2, 3], ["fail", "pass", "pass"])


async def test_a_check_without_a_tool_is_on_the_final_answer(scored_spans):
    check = {"name": "signed", "when": 'user_message.contains("letter")', "require": 'text.endsWith("Yours")'}
    scored_spans.configure(**checking(check))
    script = [["One moment", call("verify")], "Dear all", "<think>Yours</think>Hi. Yours"]
    await converse(desk(*script), ["A letter.", "A letter.", "Hello."])
    assert answers(scored_spans, LABEL) == ["unscored", "fail", "pass", "pass"]


async def test_says_makes_its_directive_count_as_checked(scored_spans):
    scored_spans.configure(**checking(LIMIT | {"says": "credits over 50 need APPROVAL"}))
    await converse(desk(call("credit", amount=5), instruction=f"Be kind. Always know this: {SAYS}"), ["Go."])
    (span,) = scored_spans.named("invoke_agent")
    assert [value(span, f"instruction_adherence.{key}") for key in ("checked", "found")] == [1, 2]


@pytest.mark.parametrize(
    ("require", "cause"),
    [
        ("args.currency == 'EUR'", "the field currency is missing"),
        ("state[args.note]", "a field is missing"),
        ("args.note > 3", "a value has the wrong type"),
        ("int(args.note) > 3", "a value could not be used"),
        ("args.amount", "it gave neither true nor false"),
        ("args.note.split('').all(a, args.note.split('').all(b, true))", "more than 10,000 iterations"),
    ],
)
@pytest.mark.parametrize("fail_closed", [False, True])
async def test_what_cannot_be_evaluated_is_unscored_with_a_cause_that_holds_no_content(
    scored_spans, require, cause, fail_closed
):
    check = {"name": "odd", "tool": "credit", "require": require}
    scored_spans.configure(**checking(check), guard=Guard(checks=["odd"], fail_closed=fail_closed))
    await converse(desk(call("credit", amount=5, note="secret " * 30)), ["Go."])
    (reason,) = calls(scored_spans, "credit", REASON)
    assert calls(scored_spans, "credit", LABEL) == ["unscored"]
    assert cause in reason and "secret" not in reason
    assert bool(paid) != fail_closed


@pytest.mark.parametrize(
    ("limit", "size", "cause"),
    [
        ("MAX_CALLS", 1, "earlier calls are not known"),
        ("MAX_RESULT_BYTES", 20, "the field result is missing"),
    ],
)
async def test_a_check_on_calls_that_were_dropped_is_unscored(scored_spans, monkeypatch, limit, size, cause):
    monkeypatch.setattr(call_log, limit, size)
    scored_spans.configure(**checking(LIMIT))
    await converse(desk(call("escalate", approve=True), call("verify"), call("credit", amount=80)), ["Go."])
    assert cause in calls(scored_spans, "credit", REASON)[0]


@pytest.mark.parametrize(
    ("checks", "guarded", "message"),
    [
        (
            [LIMIT | {"when": "args.amount >"}],
            [],
            "'credit-limit' of agent desk is wrong in `when`, line 1, column 14",
        ),
        ([LIMIT | {"require": "amount < 5"}], [], "undeclared reference to 'amount'"),
        ([LIMIT | {"require": "size(text)"}], [], "must give true or false"),
        ([LIMIT | {"require": "text.matches('(')"}], [], "character 14: invalid regular expression"),
        ([{"name": "a", "require": "args.x"}], [], "needs a `tool`"),
        ([LIMIT, LIMIT], [], "Two checks have the name"),
        ([{"name": "a"}], [], "require: Field required"),
        ([LIMIT], ["credit_limit"], "Did you mean 'credit-limit'"),
        ([{"name": "a", "require": "true"}], ["a"], "the guard can only refuse a call"),
    ],
)
def test_a_wrong_check_is_an_error_at_start_up(checks, guarded, message):
    with pytest.raises(ValueError, match=message):
        spanscore.instrument(**checking(*checks), guard=Guard(checks=guarded) if guarded else None)


async def test_a_call_that_adk_rejected_does_not_count(scored_spans):
    scored_spans.configure(**checking(ONCE), guard=Guard(checks=["once"], fail_closed=True))
    await converse(desk(call("credit", note="no amount"), call("credit", amount=20)), ["Pay 20."])
    assert paid == [20]


@pytest.mark.parametrize(("amount", "label"), [(20, "pass"), (80, "fail")])
async def test_whole_numbers_and_decimals_compare(scored_spans, amount, label):
    require = "double(args.?amount.orValue(0)) * 0.2 < 5 && calls.all(c, size(c.name) != 2.5)"
    scored_spans.configure(**checking({"name": "fee", "tool": "credit", "require": require}))
    await converse(desk(call("credit", amount=amount)), ["Pay."])
    assert calls(scored_spans, "credit", LABEL) == [label]


async def test_a_check_that_cannot_be_evaluated_is_told_and_passes_no_gate(scored_spans, caplog):
    scored_spans.configure(**checking({"name": "cap", "tool": "credit", "require": "args.amout <= 50"}))
    await converse(desk(call("credit", amount=80)), ["Pay 80."])
    with pytest.raises(AssertionError, match='"cap" could not be evaluated: the field amout is missing'):
        assert_passes(scored_spans)
    assert '"cap" could not be evaluated' in caplog.text


@pytest.mark.parametrize(
    ("owner", "tool", "warning"),
    [
        ("root_agent", "credit", "no such agent"),
        ("desk", "issue_payment", "no tool of desk"),
        ("*", "cred*", None),
    ],
)
async def test_a_check_that_can_never_apply_is_told(scored_spans, caplog, owner, tool, warning):
    scored_spans.configure(agents={owner: {"checks": [ONCE | {"tool": tool}]}})
    await converse(desk(), ["Hi"])
    assert warning in caplog.text if warning else "The check" not in caplog.text
