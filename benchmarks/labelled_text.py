"""Groundedness on labelled text: the mean AUROC of seven columns, for rows that a fit has not seen."""

import json
import re
import zlib
from collections import defaultdict
from pathlib import Path
from unittest import mock

from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import spanscore
from spanscore.report.accuracy import auroc
from spanscore.scorers.groundedness import answer, wording

FOLDS = 5
APART = "mtrag"  # Reported, but not in the mean.


def read_jsonl(path):
    with Path(path).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def load(data):
    return [row for path in sorted(Path(data, "groundedness").glob("*.jsonl")) for row in read_jsonl(path)]


def column_of(row):
    return f"ragtruth/{row['task']}" if row["dataset"] == "ragtruth" else row["dataset"]


def aurocs(rows, scores):
    """Each column is averaged over its tasks by row count. An unscored row counts as 0.5."""
    groups = defaultdict(lambda: defaultdict(list))
    for row, score in zip(rows, scores, strict=True):
        groups[column_of(row)][row["task"]].append((bool(row["grounded"]), 0.5 if score is None else score))
    columns = {}
    for column, tasks in sorted(groups.items()):
        mixed = [pairs for pairs in tasks.values() if len({label for label, _ in pairs}) == 2]
        columns[column] = sum(
            len(pairs)
            * auroc(*([score for label, score in pairs if label is wanted] for wanted in (True, False))).value
            for pairs in mixed
        ) / sum(map(len, mixed))
    headline = [value for column, value in columns.items() if column != APART]
    return columns | {"mean": sum(headline) / len(headline)}


def token_overlap(row):
    known = set(re.findall(r"\w+", f"{row['context']} {row['question']}".lower()))
    said = re.findall(r"\w+", row["output"].lower())
    return sum(word in known for word in said) / max(len(said), 1)


def observe(rows):
    """Each row's inputs to the last step of scoring, so that it can be repeated with other weights."""
    seen = []
    with mock.patch.object(answer, "decide", side_effect=answer.decide) as decide:
        for row in rows:
            decide.reset_mock()
            spanscore.evaluate(
                "groundedness", output=row["output"], context=row["context"], input=row["question"]
            )
            seen.append(decide.call_args)
    return seen


def fit(rows, seen):
    """Logistic regression in which the columns weigh alike, and so do the two labels of each task."""
    pairs = [(row, call.args[1].features) for row, call in zip(rows, seen, strict=True) if call]
    names = list(pairs[0][1])
    counts = defaultdict(int)
    for row, _ in pairs:
        for key in (
            column_of(row),
            (column_of(row), row["task"]),
            (column_of(row), row["task"], row["grounded"]),
        ):
            counts[key] += 1
    weights = [
        300
        * counts[column_of(row), row["task"]]
        / counts[column_of(row)]
        / counts[column_of(row), row["task"], row["grounded"]]
        for row, _ in pairs
    ]
    scaler = StandardScaler()
    table = scaler.fit_transform([list(features.values()) for _, features in pairs])
    model = LogisticRegression(C=0.004).fit(table, [row["grounded"] for row, _ in pairs], weights)
    slopes = model.coef_[0] / scaler.scale_
    bias = model.intercept_[0] - slopes @ scaler.mean_
    return round(float(bias), 3), {
        name: round(float(slope), 3) for name, slope in zip(names, slopes, strict=True)
    }


def held_out_scores(rows, seen, group_of):
    """The product's score for each row, with weights fitted on the other groups."""
    groups, scores = [group_of(row) for row in rows], [None] * len(rows)
    for held in set(groups):
        others = [at for at, group in enumerate(groups) if group != held]
        model = fit([rows[at] for at in others], [seen[at] for at in others])
        with mock.patch.object(wording, "fitted_model", return_value=model):
            for at, call in enumerate(seen):
                if call and groups[at] == held:
                    scores[at] = answer.decide(*call.args, **call.kwargs).score
    return scores


def by_context(row):
    """Rows that share a context share a fold."""
    return zlib.crc32(str(row["context"]).encode()) % FOLDS


def measure(data):
    rows = load(data)
    seen = observe(rows)
    return {
        "token overlap": aurocs(rows, [token_overlap(row) for row in rows]),
        f"spanscore, {FOLDS}-fold": aurocs(rows, held_out_scores(rows, seen, by_context)),
        "spanscore, data set left out": aurocs(rows, held_out_scores(rows, seen, lambda row: row["dataset"])),
    }
