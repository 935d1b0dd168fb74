"""How good the local scorers are, beside plain baselines: python benchmarks/quality.py --data DIR"""

import argparse
import statistics
from pathlib import Path

import adherence
import agent_runs
import labelled_text
import left_out

import spanscore
from spanscore import faults

PARTS = ("text", "groundedness", "unseen", "runs", "adherence", "ifeval")


def share(hits):
    return "" if hits is None else f"{sum(hits) / len(hits):6.1%} ({sum(hits)}/{len(hits)})"


def print_rows(rows):
    for name, baseline, ours in rows:
        print(f"{name:48} baseline {share(baseline):20} spanscore {share(ours)}")


def instruction_following(data, show):
    for name in ("ifeval", "ifbench"):
        flagged = {True: [], False: []}
        for row in labelled_text.read_jsonl(Path(data, "adherence", f"{name}.jsonl")):
            score = spanscore.evaluate(
                "instruction_adherence", output=row["output"], instruction=row["instruction"]
            )
            flagged[row["followed"]].append(score.label == "fail")
            if row["followed"] == (score.label == "fail"):
                broken = [
                    kind
                    for kind, followed in zip(row["kinds"], row["kinds_followed"], strict=True)
                    if not followed
                ]
                show(name, broken or score.reason, repr(row["instruction"][-330:]))
        yield f"{name}: violations caught", None, flagged[False]
        yield f"{name}: false alarms", None, flagged[True]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", required=True, help="the folder that holds groundedness/, adherence/ and trajectories/"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seed", type=int, default=0, help="for the planted faults")
    parser.add_argument("--errors", action="store_true", help="list each false alarm and miss")
    options = parser.parse_args()
    faults.raise_faults = True

    def show(*fields):
        if options.errors:
            print(" ", *fields)

    if "text" in options.only:
        for name, columns in labelled_text.measure(options.data).items():
            print(f"AUROC, {name:30}", *(f"{column} {value:.3f} " for column, value in columns.items()))
    sets = agent_runs.load(options.data)
    if "runs" in options.only:
        steps_of = {chat["id"]: agent_runs.scored_steps(chat) for chats in sets.values() for chat in chats}
        print_rows(agent_runs.measure(sets, steps_of, show))
        steps = [step for each in steps_of.values() for step in each if step.is_leaf and step.scores]
        times = statistics.quantiles(
            [sum(score.latency_ms for score in step.scores.values()) for step in steps], n=100
        )
        print(
            f"Time to score a step: median {times[49]:.2f} ms, 99th percentile {times[98]:.1f} ms, "
            f"of {len(steps)} steps"
        )
    if "groundedness" in options.only:
        left_out.report(sets, options.seed, show)
    if "unseen" in options.only:
        left_out.report_unseen(show)
    if "adherence" in options.only:
        print_rows(adherence.compiled_rules(sets, show))
        print_rows(adherence.policies(sets, show))
    if "ifeval" in options.only:
        print_rows(instruction_following(options.data, show))


if __name__ == "__main__":
    main()
