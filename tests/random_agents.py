"""Seeded random trees of scripted agents."""

from google.adk.agents import LoopAgent, ParallelAgent, SequentialAgent
from google.adk.tools import AgentTool
from support import agent, book, search

from spanscore.testing import ScriptedLlm, call, grounded, transfer

SAID = [
    "Try Linden Kitchen for $24.50.",
    "Try Green Lotus.",
    "Spree Garden costs $24.50.",
    "Hello!",
    "Your table is booked.",
    grounded("It opens at 9:00.", queries=["q"], sources=["9:00"]),
]
CALLS = [
    call("search", city="Berlin"),
    call("search", city="Atlantis"),
    call("book", restaurant="Linden Kitchen"),
    call("book", restaurant="Green Lotus"),
]
RULES = [
    "",
    "Use at most 4 words.",
    "Always call search before book. " + "Be kind. " * 20,
    "Last time: {pick?}",
]


def random_agent(rng, names=None, depth=0):
    names = names or (f"a{number}" for number in range(99))
    name, shape = (
        next(names),
        rng.choice(
            ["model", "model", "tool", "desk", "sequence", "parallel", "loop"] if depth < 2 else ["model"]
        ),
    )
    if shape in ("sequence", "parallel", "loop"):
        kind, fields = {
            "sequence": (SequentialAgent, {}),
            "parallel": (ParallelAgent, {}),
            "loop": (LoopAgent, {"max_iterations": 2}),
        }[shape]
        return kind(name=name, sub_agents=[random_agent(rng, names, depth + 1) for _ in range(2)], **fields)
    script = [
        turn
        for _ in range(3)
        for turn in (
            *(rng.sample(CALLS, rng.choice([1, 1, 2])) for _ in range(rng.randrange(4))),
            rng.choice(SAID),
        )
    ]
    built = agent(
        name, [], search, book, instruction=rng.choice(RULES), output_key=rng.choice([None, "pick"])
    )
    if shape != "model":
        other = random_agent(rng, names, 2)
        script.insert(0, call(other.name, request="Berlin") if shape == "tool" else transfer(other.name))
        built = agent(
            name,
            [],
            search,
            book,
            *[AgentTool(other)] * (shape == "tool"),
            sub_agents=[other] * (shape == "desk"),
        )
    built.model = ScriptedLlm(script, repeat=True)
    return built
