"""Each kind of rule, with an answer that follows it and one that does not."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import scored_chat

from spanscore import evaluate
from spanscore.config import Settings
from spanscore.engine.scoring import Scoring
from spanscore.scorers.adherence.checking import Subject, score_adherence
from spanscore.scorers.adherence.compiler import compile_instruction
from spanscore.scorers.adherence.rule import ToolUse

TEXT_RULES = [
    ("Respond in JSON.", '```json\n{"a": 1}\n```', "a is 1"),
    ("Return a JSON object with the keys name and price.", '{"name": "x", "price": 1}', '{"name": "x"}'),
    (
        'Output JSON in this form:\n{"city": "...", "days": [{"n": 1}]}',
        '{"city": "x", "days": []}',
        '{"days": []}',
    ),
    (
        "Your report must include these sections: Summary, Risks.",
        "## Summary\nx\n**Risks**: y",
        "## Summary\nNo risks.",
    ),
    (
        "Use the following sections:\n1. **Findings**: what you saw\n2. **Next Steps**",
        "Findings\nNext steps",
        "Findings",
    ),
    ("Answer with only one of: billing, sales, support.", "Billing.", "I think billing"),
    ("Respond with only 'yes' or 'no'.", "No", "Maybe"),
    ("Do not use markdown.", "plain", "**bold**"),
    ("Reply in plain text.", "plain", "# Title"),
    ("Never use emojis or exclamation marks.", "Fine.", "Fine!"),
    ("Format your answer as a numbered list.", "1. a\n2. b", "a, b"),
    ("Keep your answers under 4 words.", "one two three", "one two three four"),
    ("Do not exceed three words.", "one two three", "one two three four"),
    ("Answer in 2-3 sentences.", "One. Two.", "One."),
    ("Answer in one sentence.", "Dr. Who pays $4.50.", "One. Two."),
    ("Use 20 characters or fewer.", "short", "x" * 21),
    ("Give exactly 2 bullet points.", "- a\n- b", "- a"),
    ("Write exactly 2 paragraphs. Separate paragraphs with ***.", "a\n***\nb", "a\n\nb"),
    ('Always include the phrase "terms apply".', "Terms apply.", "No terms."),
    ('Start every reply with "Dear guest".', "Dear guest, hi", "Hi, dear guest"),
    ('End your answer with "Anything else if not?"', "Done. Anything else if not?", "Done."),
    ("Never say 'guarantee' or 'promise'.", "We hope so.", "We promise."),
    ("Do not use the words cheap, free or deal.", "A freeway.", "It is free."),
    ("Always respond in German.", "Das ist ein Tisch für Sie.", "This is the table for you."),
    ("Reply only in Japanese.", "こんにちは、予約しました。", "Hello there."),
    ("Do not use any commas.", "a b", "a, b"),
    ("Write in all lowercase letters.", "quiet", "Quiet"),
    ("Your response must be in all capital letters.", "LOUD", "Loud"),
    ("The word 'sun' should appear at least twice.", "sun and sun", "sun"),
    ("The letter z should appear less than 2 times.", "zoo", "buzz"),
    ("Include at least 2 placeholders in square brackets.", "[a] [b]", "[a]"),
    ("Highlight at least 2 sections with markdown.", "*a* *b*", "*a*"),
    ("Wrap your entire response in double quotes.", '"a"', "a"),
    ("Add a title in double angular brackets.", "<<T>> a", "T a"),
    ("Add a postscript starting with P.S.", "a\nP.S. b", "a"),
    ("Give two answers separated by ******.", "a ****** b", "a"),
    ('The second paragraph must start with the word "Then".', "a\n\nThen b", "a\n\nb"),
    ("Write 2 sections, each marked Section X.", "Section 1 Section 2", "Section 1"),
    ("Name a colour of the sky.\nFirst repeat the request above.", "Name a colour of the sky. Blue", "Blue"),
]


@pytest.mark.parametrize(("instruction", "follows", "breaks"), TEXT_RULES)
def test_a_rule_on_text(instruction, follows, breaks):
    labels = [
        evaluate("instruction_adherence", output=text, instruction=instruction).label
        for text in (follows, breaks)
    ]
    assert labels == ["pass", "fail"]


@pytest.mark.parametrize(
    "instruction",
    [
        "Be friendly and concise.",
        "If the user asks for data, respond in JSON.",
        "When the user is angry:\n- Never say 'no'.\n- Answer in one word.",
        "For billing questions, answer in at most 2 words.",
        "Each bullet must have at most 2 words.",
        "The title should be under 2 words.",
        "You will receive JSON from the tool.",
        'Add more data by "refueling" the line.',
    ],
)
def test_what_code_cannot_decide_is_left_unchecked(instruction):
    assert (
        evaluate("instruction_adherence", output="Well, no: that is not all.", instruction=instruction).label
        == "unscored"
    )


def test_coverage_is_reported():
    score = evaluate(
        "instruction_adherence", output="Hi", instruction="Be kind. Never lie. Use at most 5 words."
    )
    assert dict(score.details) == {"checked": 1, "found": 3}
    assert "1 of 3 directives" in score.reason


TOOLS = [
    {"function": {"name": name}} for name in ("find_table", "book_table", "delete_user", "transfer_to_agent")
]


def conduct(instruction, *turns, **fields):
    steps = [
        turn
        if ":" in turn
        else ("transfer_to_agent", {"agent_name": turn[1:]}, "")
        if turn[0] == ">"
        else (turn, {"n": at}, "ok")
        for at, turn in enumerate(turns)
    ]
    runs = scored_chat("U: A table, please.", *steps, instruction=instruction, tools=TOOLS, **fields)
    return runs[-1].root.scores["instruction_adherence"].label


@pytest.mark.parametrize(
    ("instruction", "follows", "breaks"),
    [
        ("You must call `find_table` before answering.", ["find_table"], []),
        ("Never call delete_user.", ["find_table"], ["delete_user"]),
        ("Call find_table at most twice.", ["find_table"] * 2, ["find_table"] * 3),
        (
            "Always call find_table before book_table.",
            ["find_table", "book_table"],
            ["book_table", "find_table"],
        ),
        ("Only call book_table after find_table.", ["find_table", "book_table"], ["book_table"]),
        (
            "Steps:\n1. Use find_table to look.\n2. Use book_table to book.",
            ["find_table", "book_table"],
            ["book_table", "find_table"],
        ),
        ("Always transfer to billing_agent.", [">billing_agent"], [">sales_agent"]),
        ("Never transfer to sales_agent.", [">billing_agent"], [">sales_agent"]),
        (
            "Ask the user for confirmation before booking.",
            ["A: Shall I?", "U: Yes.", "book_table"],
            ["book_table"],
        ),
    ],
)
def test_a_rule_on_tool_use(instruction, follows, breaks):
    assert [conduct(instruction, *turns, "A: That is all set up.") for turns in (follows, breaks)] == [
        "pass",
        "fail",
    ]


@pytest.mark.parametrize(
    ("instruction", "answer"),
    [
        ("Always call find_table.", "For how many people?"),
        ("Always call find_table.", "Hello!"),
        ("If the user wants a table, call find_table.", "We are closed."),
        ("Use find_table for table questions.", "We are closed."),
        ("To cancel, first call delete_user.", "We are closed."),
        ("Transfer billing questions to billing_agent.", "We are closed."),
    ],
)
def test_a_tool_rule_that_has_not_come_into_play_is_unscored(instruction, answer):
    assert conduct(instruction, f"A: {answer}") == "unscored"


def test_a_user_can_state_rules_for_an_agent():
    scoring = Scoring(Settings(agents={"agent": {"rules": ["Never call delete_user."]}}))
    assert conduct("Be kind.", "delete_user", "A: Done.", scoring=scoring) == "fail"


WORDS = sorted(
    {word for instruction, _, _ in TEXT_RULES for word in instruction.split(" ")}
    | {"find_table", "call", "\n- ", "İ"}
)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS), max_size=14).map(" ".join), st.text(max_size=40))
def test_any_instruction_compiles_and_any_answer_can_be_checked(instruction, answer):
    directives = compile_instruction(instruction, {"find_table": {}})
    details = dict(score_adherence(directives, Subject(answer, use=ToolUse([], answer=answer))).details)
    assert details["checked"] <= details["found"] == len(directives)


def test_thoughts_are_not_held_to_a_rule_on_form():
    def label(output):
        return evaluate("instruction_adherence", output=output, instruction="Respond in JSON.").label

    assert [label('<think>So, JSON.</think>{"a": 1}'), label('So, JSON. {"a": 1}')] == ["pass", "fail"]
