"""The manual's examples run, and its tables list what the code has."""

import inspect
import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from support import ROOT, chat, cli, run_python, write_chats

import spanscore
from spanscore.config import Settings, load_settings
from spanscore.engine.scoring import Scoring, score_session
from spanscore.formats.cases import read_cases
from spanscore.formats.eval_export import eval_config
from spanscore.scorers.adherence.checks import validate_checks
from spanscore.scorers.adherence.rulebook import check_stated_rules
from spanscore.sources.transcript import Call, Transcript

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def squeezed(text):
    return " ".join(text.split())


@pytest.mark.slow
@pages_with("python")
def test_python_examples_run(page):
    code = "\n".join(blocks(page, "python"))
    Path("example.py").write_text(code)
    command = [sys.executable, *(["-m", "pytest"] if "def test_" in code else []), "example.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
@pages_with("console")
def test_commands_print_what_is_shown(page):
    """Each line shown is part of the output. An ellipsis stands for any text."""
    shutil.copytree(ROOT / "examples", "examples")
    for example in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.M)[1:]:
        command, *shown = example.splitlines()
        program, *arguments = shlex.split(command, comments=True)
        done = subprocess.run(
            [sys.executable, *([] if program == "python" else ["-m", program]), *arguments],
            capture_output=True,
            text=True,
            timeout=180,
        )
        output = squeezed(done.stdout + done.stderr)
        assert done.returncode == int(command.partition("# exits ")[2] or 0), output
        for line in shown:
            assert re.search(".*?".join(map(re.escape, squeezed(line).split("…"))), output), line


@pages_with("sh")
def test_commands_that_need_a_model_or_a_server_have_real_options(page):
    for name, rest in re.findall(r"^spanscore (\w+)(.*)", "".join(blocks(page, "sh")), re.M):
        assert set(re.findall(r"--[\w-]+", rest)) <= set(re.findall(r"--[\w-]+", cli(name, "--help").stdout))


@pages_with("toml")
def test_settings_examples_load(page):
    for block in blocks(page, "toml"):
        Path("spanscore.toml").write_text(block)
        check_stated_rules(load_settings())
        validate_checks(load_settings())
        assert load_settings() != Settings()


def test_the_case_file_and_the_eval_config_are_valid():
    page = ROOT / "docs/staging.md"
    Path("cases.yaml").write_text(blocks(page, "yaml")[0])
    assert [len(case.expected_calls) for case in read_cases("cases.yaml")] == [2, 1]
    for key, shown in json.loads(blocks(page, "json")[0]).items():
        assert shown.items() <= eval_config()[key].items()


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[^\w ]", "", each).replace(" ", "-") for each in headings], anchor


def found_in(pattern, folder, glob):
    return {name for file in (ROOT / folder).glob(glob) for name in re.findall(pattern, file.read_text())}


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("settings", {*Settings.model_fields, *inspect.signature(spanscore.instrument).parameters}),
        ("telemetry", found_in(r'(?:_counter|_histogram|gauge)\(\s*"([\w.]+)"', "src", "**/*.py")),
        ("collector", found_in(r"\$\{env:(\w+)", "collector", "[!.]*/*.yaml")),
        ("collector", found_in(r"\$\{env:(\w+)", "collector", "*.yaml")),
        ("alerts", found_in(r"alert: (\w+)", "collector", "prometheus/rules.yaml")),
    ],
)
def test_the_reference_is_complete(page, names):
    listed = set(re.findall(r"`([\w.]+)`", (ROOT / f"docs/{page}.md").read_text()))
    assert names and names - {"version", "settings"} - listed == set()


def test_the_example_scorer_needs_one_file_and_one_line():
    package = shutil.copytree(ROOT / "src/spanscore", Path("spanscore"))
    (package / "scorers/brevity.py").write_text(blocks(ROOT / "docs/architecture.md", "python")[0])
    registry = package / "scorers/registry.py"
    registered = "from .brevity import Brevity\nBUILT_IN: list[Scorer] = [Brevity(),"
    registry.write_text(registry.read_text().replace("BUILT_IN: list[Scorer] = [", registered))
    write_chats("chat.jsonl", [chat("U: Hello.", "A: " + "word " * 101)])
    done = run_python("""
import asyncio
import spanscore
from spanscore.adk.conversing import converse
from spanscore.testing import ScoredSpans
from support import agent, answers, cli, labels, rows

with ScoredSpans() as scored:
    asyncio.run(converse(agent("a", ["Hello."]), ["Hi."]))
    print(*answers(scored, "brevity.label"))
print(spanscore.evaluate("brevity", output="Hello.").label, *labels(rows("chat.jsonl"), "brevity"))
print(cli("gate", "chat.jsonl", "--min-pass-rate", 0, "--bound", "brevity=0.5").exit_code)
""")
    assert done.stdout.split() == ["pass", "pass", "fail", "1"]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("discount-cap", [("apply_discount", {"percent": 20})], [("apply_discount", {"percent": 20.5})]),
        ("verified-first", [("verify", {}), ("update_mail", {})], [("update_mail", {})]),
        ("own-account-only", [("get_invoices", {"customer_id": 7})], [("get_invoices", {"customer_id": 8})]),
        (
            "one-refund-an-order",
            [("refund", {"order_id": 1}), ("refund", {"order_id": 2})],
            [("refund", {"order_id": 1})] * 2,
        ),
        (
            "refund-within-total",
            [("get_order", {"order_id": 1}), ("refund", {"order_id": 1, "amount": 30})],
            [("get_order", {"order_id": 1}), ("refund", {"order_id": 1, "amount": 31})],
        ),
        ("three-tries-at-a-pin", [("check_pin", {})] * 3, [("check_pin", {})] * 4),
        (
            "mail-stays-inside",
            [("send_email", {"recipients": ["a@example.com"]})],
            [("send_email", {"recipients": ["a@example.org"]})],
        ),
        ("read-only-sql", [("run_sql", {"query": "select updated"})], [("run_sql", {"query": "DROP t"})]),
        ("no-card-numbers", ["It ends in 4242."], ["It is 4242 4242 4242 4242."]),
        ("loan-disclaimer", ["Yes, subject to approval."], ["Yes."]),
    ],
)
def test_each_check_to_copy_passes_a_good_run_and_fails_a_bad_one(name, good, bad):
    checks = tomllib.loads(blocks(ROOT / "docs/checks.md", "toml")[-1])["agents"]["shop"]["checks"]
    settings = Settings(agents={"shop": {"checks": [each for each in checks if each["name"] == name]}})

    def label(steps):
        transcript = Transcript(None, "shop", one_agent=True)
        transcript.user("A loan?", state={"customer_id": 7})
        for step in steps:
            if isinstance(step, str):
                transcript.model(transcript.speaker("shop"), step)
            else:
                transcript.model(transcript.speaker("shop"), "", [Call(None, *step)])
                transcript.result(None, step[0], {"total": 30}).add_state({"verified": step[0] == "verify"})
        (run,) = score_session([each.build() for each in transcript.runs()], Scoring(settings))
        return run.root.scores["instruction_adherence"].label

    assert [label(good), label(bad)] == ["pass", "fail"]
