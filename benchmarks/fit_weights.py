"""Refit the models of groundedness: python benchmarks/fit_weights.py --data DIR"""

import argparse
import json
from pathlib import Path

import agent_runs
import confidence_models
import labelled_text
import left_out

WEIGHTS = Path(__file__).parents[1] / "src/spanscore/scorers/groundedness/weights.json"
CREDIT = (
    "Fitted by benchmarks/fit_weights.py on parts of RAGTruth, Quintd, d2t_eval "
    "(span-annotation), SummEdits, MTRAG and "
    "BEGIN, as labelled by those projects' annotators."
)
CREDIT_FOR_RUNS = (
    "Fitted by benchmarks/fit_weights.py on runs from tau-bench, tau2-bench, AgentRx, AgentDojo, CAR-bench, "
    "ODCV-Bench, Ko-AgentBench, LiveMCPBench and When2Call, and on this project's own model-labelled runs."
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the folder that holds groundedness/ and trajectories/")
    data = parser.parse_args().data
    examples = left_out.examples_in(left_out.groups_of(agent_runs.load(data)))
    confidence_models.write(confidence_models.fit(examples), CREDIT_FOR_RUNS)
    print(f"Wrote the trees from {len(examples)} proposals.")
    rows = labelled_text.load(data)
    bias, weights = labelled_text.fit(rows, labelled_text.observe(rows))
    WEIGHTS.write_text(
        json.dumps({"version": 1, "credit": CREDIT, "bias": bias, "weights": weights}, indent=2) + "\n"
    )
    print(f"Wrote {len(weights)} weights from {len(rows)} rows.")
