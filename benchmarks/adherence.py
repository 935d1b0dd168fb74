"""Instruction adherence on real runs: compiled rules alone, and two policies written as checks."""

from collections import Counter
from pathlib import Path

from spanscore.config import load_settings
from spanscore.engine.scoring import Scoring, score_session
from spanscore.scorers import registry
from spanscore.scorers.adherence.checks import validate_checks
from spanscore.sources.files.chat import read_chat

NAME = "instruction_adherence"
OTHERS = frozenset(each.name for each in registry.BUILT_IN) - {NAME}


def scores_of(chat, settings):
    runs = score_session(read_chat(chat), Scoring(settings, left_out=OTHERS))
    scores = (step.scores.get(NAME) for run in runs for step in run.steps)
    return [score for score in scores if score is not None and not score.inherited]


def compiled_rules(sets, show):
    for name, chats in sets.items():
        scored = {chat["id"]: scores_of(chat, load_settings()) for chat in chats if chat["success"]}
        for chat_id, scores in scored.items():
            for reason in {score.reason for score in scores if score.label == "fail"}:
                show(chat_id, reason)
        labels = [{score.label for score in scores} for scores in scored.values()]
        if labels:
            yield f"Successful {name}: adherence failed", None, ["fail" in each for each in labels]
            yield f"Successful {name}: adherence unscored", None, [each <= {"unscored"} for each in labels]


def policies(sets, show):
    for path in sorted(Path(__file__).with_name("policies").glob("*.toml")):
        settings = load_settings(path)
        validate_checks(settings)
        for success, title in ((False, "Failed"), (True, "Successful")):
            runs = [scores_of(chat, settings) for chat in sets[path.stem] if chat["success"] == success]
            broken = [
                {f.value for score in scores for f in score.findings if f.kind == "check"} for scores in runs
            ]
            undecided = [any("could not be evaluated" in score.reason for score in scores) for scores in runs]
            show(title, path.stem, dict(Counter(name for names in broken for name in names)))
            yield f"{title} {path.stem}: a check fired", None, list(map(bool, broken))
            yield f"{title} {path.stem}: one was unscored", None, undecided
