"""Whether `drift` names the planted cause, on simulated streams: python benchmarks/suspects.py"""

import argparse
import random

from spanscore.drift.history import Point, Reference, find_change
from spanscore.drift.series import Series
from spanscore.traits import FINDING, Trait

FIELDS = ("model", "release", "prompt", "agent", "tool")
FINDINGS = ("a name", "a number", "a date")
BASELINE, QUIET, RATE = 1000, 300, 0.05


class Stream:
    """Each field has two to four values. Some fail up to twice as often as others, before the change too."""

    def __init__(self, rng):
        self.rng = rng
        self.weights = {field: [rng.uniform(1, 3) for _ in range(rng.randint(2, 4))] for field in FIELDS}
        self.risks = {field: [rng.uniform(0.7, 1.4) for _ in own] for field, own in self.weights.items()}
        self.planted = Trait(rng.choice(FIELDS), "new")

    def session(self, change):
        rng, rate, traits = self.rng, RATE, {}
        for field, weights in self.weights.items():
            (at,) = rng.choices(range(len(weights)), weights)
            traits[field], rate = str(at), rate * self.risks[field][at]
        rate = change(self, traits, rate) if change else rate
        found = {FINDING: rng.choice(FINDINGS)} if rng.random() < rate else {}
        return Point(None, None, float(not found), 0, frozenset(map(Trait._make, (traits | found).items())))


def takes(share, bad_rate):
    def change(stream, traits, rate):
        if stream.rng.random() >= share:
            return rate
        traits[stream.planted.field] = "new"
        return bad_rate

    return change


def breaks(stream, traits, rate):
    field = stream.planted.field
    stream.planted = Trait(field, "0")
    share = stream.weights[field][0] / sum(stream.weights[field])
    return rate + 0.1 / share * (traits[field] == "0")


def beside_a_harmless_rollout(stream, traits, rate):
    if stream.rng.random() < 0.5:
        traits[next(each for each in FIELDS if each != stream.planted.field)] = "harmless"
    return takes(0.5, 0.25)(stream, traits, rate)


def rises_beside_a_rollout(stream, traits, rate):
    takes(0.5, rate)(stream, traits, rate)
    return rate + 0.1


PLANTED = {
    "a new value takes half of the traffic": takes(0.5, 0.25),
    "a new value takes a tenth": takes(0.1, 0.8),
    "a new value takes all": takes(1, 0.15),
    "an old value gets worse": breaks,
    "half, beside a harmless rollout": beside_a_harmless_rollout,
}
NONE_PLANTED = {
    "no change": None,
    "every rate rises by 10 points": lambda stream, traits, rate: rate + 0.1,
    "every rate triples": lambda stream, traits, rate: 3 * rate,
    "every rate rises, beside a harmless rollout": rises_beside_a_rollout,
}


def trial(rng, change, length):
    stream = Stream(rng)
    reference = Reference.of([stream.session(None) for _ in range(BASELINE)])
    points = [stream.session(change if at >= QUIET else None) for at in range(QUIET + length)]
    return stream.planted, find_change(Series("agent", "groundedness", "local"), reference, points)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name, change in (PLANTED | NONE_PLANTED).items():
        cells = []
        for length in (500, 2000):
            rng = random.Random(options.seed)
            trials = [trial(rng, change, length) for _ in range(options.streams)]
            named = [(planted, each.suspects[0].trait) for planted, each in trials if each.suspects]
            hits = sum(planted == first for planted, first in named) if name in PLANTED else len(named)
            drifted = sum(each.status == "drift" for _, each in trials)
            cells.append(f"after {length}: {hits} of the {drifted} streams that drifted;")
        print(f"{name}, {'named first' if name in PLANTED else 'any named'}:", *cells, flush=True)
