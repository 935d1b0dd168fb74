"""`spanscore export`"""

from __future__ import annotations

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from spanscore.causes import Cause, causes_of
from spanscore.cli.common import (
    BadInput,
    files_argument,
    json_option,
    load_scoring,
    note,
    out,
    print_json,
    scoring_options,
)
from spanscore.cli.inputs import Inputs
from spanscore.cli.outputs import atomic_file
from spanscore.config import Settings
from spanscore.formats.eval_export import eval_case, eval_config, sampler_config
from spanscore.report.terminal import counted, plain, table
from spanscore.run import Run


@click.command()
@files_argument
@click.option(
    "-o",
    "--output",
    "folder",
    required=True,
    metavar="FOLDER",
    help="The agent's folder, where ADK looks for eval sets.",
)
@click.option("--name", default="spanscore_failures", show_default=True, help="The eval set's id.")
@click.option(
    "--min-count",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="Leave out causes that fewer runs have.",
)
@click.option("--max-per-cause", type=click.IntRange(1), default=20, show_default=True)
@click.option("--force", is_flag=True, help="Replace an eval set of that name.")
@json_option
@scoring_options
def export(
    files: tuple[str, ...],
    folder: str,
    name: str,
    min_count: int,
    max_per_cause: int,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Turn failing runs into an ADK eval set, with configs for `adk eval` and `adk optimize`."""
    if not re.fullmatch(r"\w+", name, re.A):
        raise BadInput(f"--name may have only letters, digits and underscores, not {name}.")
    app_name, inputs = Path(folder).resolve().name, Inputs(files)
    targets = [Path(folder, f"{name}.{kind}.json") for kind in ("evalset", "eval_config", "sampler_config")]
    if not force and (taken := next((target for target in targets if target.exists()), None)):
        raise BadInput(f"{taken} is already there. Give another --name, or --force.")
    scoring = load_scoring(**options)
    counts, examples = _failures(inputs.sessions(scoring), app_name, max_per_cause, scoring.settings)
    kept = [cause for cause, count in counts.most_common() if count >= min_count and examples[cause]]
    cases: dict[str, dict[str, Any]] = {}
    for group, cause in enumerate(kept, 1):
        for number, (key, case) in enumerate(examples[cause].items(), 1):
            cases.setdefault(key, case | {"eval_id": f"cause{group}_{cause.score}_{number}"})
    if cases:
        if not Path(folder).exists():
            note(f"{folder} is a new folder. ADK looks for eval sets in the agent's own.")
        description = " ".join(f"cause{group}: {cause}" for group, cause in enumerate(kept, 1))
        eval_set = {
            "eval_set_id": name,
            "name": name,
            "description": description,
            "eval_cases": list(cases.values()),
        }
        _write(
            dict(zip(targets, (eval_set, eval_config(), sampler_config(app_name, name)), strict=True)), files
        )
    if counts and not any(examples.values()):
        raise BadInput("The failing runs have no user messages. Record them with capture_content=True.")
    _print(counts, kept, len(cases), targets if cases else [], as_json)
    sys.exit(2 if inputs.problems else 0)


def _failures(
    sessions: Iterable[list[Run]], app_name: str, most: int, settings: Settings
) -> tuple[Counter[Cause], dict[Cause, dict[str, dict[str, Any]]]]:
    """How many runs have each cause, and distinct conversations that led to it."""
    counts: Counter[Cause] = Counter()
    examples: dict[Cause, dict[str, dict[str, Any]]] = {}
    for runs in sessions:
        for at, run in enumerate(runs):
            for cause in causes_of(run):
                counts[cause] += 1
                if len(own := examples.setdefault(cause, {})) < most and run.user_message:
                    case = eval_case("", app_name, runs[: at + 1], settings)
                    asked = [turn["user_content"] for turn in case["conversation"]]
                    own.setdefault(json.dumps([asked, case["session_input"]]), case)
    return counts, examples


def _write(documents: dict[Path, dict[str, Any]], inputs: tuple[str, ...]) -> None:
    for path, document in documents.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInput(f"Cannot make the folder {path.parent}: {error.strerror}.") from None
        with atomic_file(path, inputs) as file:
            file.write(json.dumps(document, indent=2).encode() + b"\n")


def _print(counts: Counter[Cause], kept: list[Cause], cases: int, written: list[Path], as_json: bool) -> None:
    if as_json:
        causes = [
            cause._asdict() | {"runs": count, "exported": cause in kept}
            for cause, count in counts.most_common()
        ]
        print_json({"cases": cases, "files": list(map(str, written)), "causes": causes})
    elif counts:
        shown = table("runs", "cause", "exported")
        for cause, count in counts.most_common():
            shown.add_row(str(count), plain(cause), "yes" if cause in kept else "no")
        out().print(shown)
    if written:
        note(
            f"Wrote {counted(cases, 'case')} to {written[0]}, with {written[1].name} and "
            f"{written[2].name} beside it."
        )
    else:
        note("Nothing was written: " + ("no cause has --min-count runs." if counts else "no run failed."))
