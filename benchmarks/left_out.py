"""Groundedness on agent runs, each set scored by trees that were fitted without it."""

import statistics
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import agent_runs
import confidence_models
import planted_faults as planting
import written_runs

UNSEEN = ("agentdojo", "carbench", "odcv", "koagent")
PLANTED_IN_TAU = {
    "argument id": planting.argument_ids,
    "number": planting.answer_numbers,
    "name": planting.answer_names,
    "another record's price": planting.other_prices,
}
PLANTED_ELSEWHERE = {"number": planting.answer_numbers, "name": planting.any_names}


def groups_of(sets):
    """WorkBench is not among them: many of its successful runs hold real inventions."""
    written = written_runs.load()
    parts = {
        f"written {part}": [each for at, each in enumerate(written) if at // 2 % 4 == part]
        for part in range(4)
    }
    return {name: sets[name] for name in (*agent_runs.TAU, *UNSEEN, "livemcpbench", "when2call")} | parts


def examples_in(groups):
    with ProcessPoolExecutor() as pool:
        return [
            each
            for found in pool.map(confidence_models.examples_of, groups, groups.values())
            for each in found
        ]


def worst(labels):
    found = set(labels)
    return next((label for label in ("fail", "pass") if label in found), "unscored")


def measure_group(group, chats, examples, seed):
    """Each measure's labels, and the lines that list the errors."""
    rows, errors = defaultdict(list), []

    def show(*fields):
        errors.append(" ".join(map(str, fields)))

    with confidence_models.left_out(examples, group):
        for chat in chats:
            if chat["success"] or group.startswith(("written", "when2call")):
                _measure_run(group, chat, rows, show)
        planters = (
            PLANTED_IN_TAU
            if group in agent_runs.TAU
            else {}
            if group.startswith(("written", "when2call"))
            else PLANTED_ELSEWHERE
        )
        for kind, planter in planters.items():
            good = [chat for chat in chats if chat["success"]]
            rows[f"planted {kind} caught"] = list(planting.outcomes(good, planter, show, seed))
    return rows, errors


def _measure_run(group, chat, rows, show):
    steps = agent_runs.scored_steps(chat)
    scored = [
        (step, step.scores["groundedness"])
        for step in steps
        if step.is_leaf and "groundedness" in step.scores
    ]
    label = worst(score.label for _, score in scored)
    if not chat["success"]:
        findings = (finding for _, score in scored for finding in score.findings)
        if (
            group == "when2call"
            and label == "fail"
            and not any(confidence_models.is_the_fault(each, chat) for each in findings)
        ):
            label = "pass"
        rows["faulty runs caught"].append(label)
        if label != "fail":
            show("missed", chat["id"], repr(chat.get("fault")))
        return
    has_failed = any(score.label == "fail" for step in steps for score in step.scores.values())
    rows["good runs with any failed score"].append("fail" if has_failed else label)
    rows["good runs that fail groundedness"].append(label)
    for step, score in scored:
        rows[f"good {'calls' if step.kind == 'tool' else 'answers'} failed"].append(score.label)
        for each in score.findings[:3]:
            around = (
                step.text[max(each.start - 70, 0) : each.end + 40]
                if step.text
                else f"{step.name} {each.path}"
            )
            show("alarm", chat["id"], each.confidence, f"{each.value[:60]!r} {each.problem}: {around!r}")


def share(labels, wanted="fail"):
    return labels.count(wanted) / max(len(labels), 1)


def print_row(title, labels):
    counts = f"({labels.count('fail')}/{len(labels)})"
    print(f"{title:58}{share(labels):6.1%} {counts:12} unscored {share(labels, 'unscored'):6.1%}")


def report_unseen(show):
    """The shipped trees, on runs that neither they nor the rules have seen."""
    rows = defaultdict(list)
    for chat in written_runs.load("unseen"):
        _measure_run("unseen", chat, rows, show)
    for title, labels in rows.items():
        print_row(f"unseen: {title}", labels)


def report(sets, seed, show):
    groups = groups_of(sets)
    examples = examples_in(groups)
    with ProcessPoolExecutor() as pool:
        jobs = {
            name: pool.submit(measure_group, name, chats, examples, seed) for name, chats in groups.items()
        }
        results = {name: job.result() for name, job in jobs.items()}
    rows_of = defaultdict(lambda: defaultdict(list))
    for name, (rows, errors) in results.items():
        for line in errors:
            show(line)
        for title, labels in rows.items():
            rows_of["tau" if name in agent_runs.TAU else name.split()[0]][title] += labels
    for name, rows in rows_of.items():
        for title, labels in rows.items():
            print_row(f"{name}: {title}", labels)
    mean = statistics.mean(share(rows_of[name]["good runs with any failed score"]) for name in UNSEEN)
    print(f"Good runs with any failed score, mean of {', '.join(UNSEEN)}: {mean:.1%}")
    for kind in PLANTED_ELSEWHERE:
        pooled = [
            each for name in (*UNSEEN, "livemcpbench") for each in rows_of[name][f"planted {kind} caught"]
        ]
        print_row(f"Those and livemcpbench: planted {kind} caught", pooled)
