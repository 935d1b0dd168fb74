"""A rule is compiled only where its reading is certain, and it binds only the replies that it is about."""

import pytest
from support import scored_chat

from spanscore import evaluate
from spanscore.config import Settings, load_settings
from spanscore.engine.scoring import Scoring
from spanscore.scorers.adherence.compiler import compile_instruction
from spanscore.scorers.adherence.rulebook import check_stated_rules

SCHEMA = {"properties": {"currency": {}, "limit": {}, "agent_name": {"enum": ["billing", "print_shop"]}}}
TOOLS = {
    name: {"parameters": SCHEMA} for name in ("get_rate", "get_stock", "send_order", "transfer_to_agent")
}


def rules(instruction):
    return [rule.summary for each in compile_instruction(instruction, TOOLS) for rule in each.rules]


MISREADINGS = {
    "a negation of another clause": [
        "Do not work it out yourself, use get_rate when you need one.",
        "Never guess - call get_stock for stock questions.",
        "Don't be rude and use get_rate.",
        "You are not a broker; get_rate is there to help.",
        "Do not invent names or links.",
    ],
    "a condition": [
        "If the order is large, you will\nask first. If they agree, you will\ncall send_order() to place it.",
        "Once the buyer signs, you MUST transfer to billing.",
        "For each item, always call get_stock.",
        "After the user picks a plan, respond in JSON.",
        "As soon as you have the address, you must call send_order.",
        "On weekends, answer in at most 10 words.",
        "If the cart is empty\nAnswer in one sentence.",
        "When a customer complains:\n\n- Always transfer to billing.",
        "## Refunds\n- Never call send_order.",
        "Billing: always transfer to billing.",
        "<wholesale>\nRespond in JSON.\n</wholesale>",
        "- If it is urgent, hurry. Do not use markdown.",
        "If the user is a guest, stop there. Do not call send_order.",
        "Steps:\n1. Ask what they want.\n2. Call send_order to place it.",
        "Flow:\n1. Show the menu.\n   - Wait for their pick.\n2. Call get_rate.",
        "Later in the day, call get_rate once.",
        "1. Use get_rate to quote.\n2. Use get_stock to count.",
        "Always use get_rate to quote a price.",
        "Get the user's confirmation before sending orders over 500.",
    ],
    "a qualified ban": [
        "Do not call send_order prematurely.",
        "Never use get_rate for this purpose.",
        "Do not call get_stock twice in a row.",
        "Don't invoke send_order on your own initiative.",
        "Never transfer to billing lightly.",
        "Do not use markdown for prices.",
        'Never say "free" about shipping.',
        "Avoid excessive markdown or emojis.",
        "Do not use `while` loops.",
    ],
    "a limit on something else": [
        "Your report has these parts.\nOverview: A brief (1-2 paragraph) account.\nRisks: list them.",
        "Sum up the ticket. Write a reply of at most 20 words. List the next steps.",
        "Pass get_stock a query of at most 5 words.",
        "The tool returns at most 3 sentences.",
        "Keep search queries under 6 words.",
        "The user's message will be in JSON.",
        "Summarize texts longer than 500 words.",
        "Do not use emojis in the subject line.",
        "Give a short explanation and a JSON block.",
        "You draft lease letters. Keep the greeting under 5 words.",
        "You review recipes.\nThe verdict must be at most 2 sentences.",
        "Write a report section with:\n- Soil readings\n- Any signs of blight",
        "Cover these sections:\n- How the herd is doing\n- What feed is left",
        'Return only the "title" of the book.',
        "No small talk, no disclaimer over 2 sentences.",
        "Use precise terms only.",
        "Return only the shell script. Do not use markdown.",
    ],
    "words that are no order to the agent": [
        'Please respond with "A" or "B" to indicate your choice.',
        'Tell the customer to reply with only "YES" or "NO".',
        'Say: "Always call get_rate before you travel."',
        "Example:\nRespond in JSON.",
        "Advise that pupils keep their answers under 50 words.",
        "Output only a list:\n1. first dish\n2. second dish",
        'Greet them like this:\n"\nHello! Reply in one sentence.\nNever use emojis.\n"',
        "```\nAlways call get_rate.\n```",
        "*" * 40,
        "Confirm the customer's identity before calling send_order.",
        "Get a manager's approval before calling send_order.",
    ],
    "a rule that another directive takes back": [
        "Respond in English.\nIf the user writes in French, switch to French.",
        "Answer in at most 20 words.\nIf asked for more detail, go longer.",
        "Never call send_order.\nIf the user is an admin, call send_order.",
        "Always call get_rate first.\nIf the rate is given, skip get_rate.",
    ],
    "another language's condition or topic": [
        "Si el usuario lo pide, responde en JSON.",
        "Der Titel darf höchstens 5 Wörter haben.",
        "Ne réponds pas en JSON.",
        "要約は100文字以内にし、詳細を続けてください。",
        "如果用户要求，请用英文回答。",
    ],
}


@pytest.mark.parametrize("instruction", [each for kind in MISREADINGS.values() for each in kind])
def test_an_uncertain_reading_gives_no_rule(instruction):
    assert rules(instruction) == []


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("DO NOT work it out yourself, ALWAYS USE get_rate\nbefore answering.", ["call get_rate"]),
        ("Never guess; always call the `get_stock` tool first.", ["call get_stock"]),
        ("Do not use markdown, answer in at most 9 words.", ["no markdown", "at most 9 words"]),
        (
            "# Shop bot\n## Rules\n- Never call `send_order`, under any circumstances.",
            ["never call send_order"],
        ),
        ("If you do not know, say so. Answer in at most 50 words.", ["at most 50 words"]),
        ("Call send_order only after get_stock has returned.", ["call get_stock before send_order"]),
        ("Before calling send_order, you must call get_stock.", ["call get_stock before send_order"]),
        ("Never call send_order without first calling get_rate.", ["call get_rate before send_order"]),
        ("Do not call get_rate more than once per turn.", ["call get_rate at most 1 times"]),
        ('Always pass currency="EUR" to get_rate.', ["call get_rate with currency = EUR"]),
        ("When calling get_stock, always set `limit` to 5.", ["call get_stock with limit = 5"]),
        ("Never transfer to the `print_shop` agent.", ["never transfer to print_shop"]),
        ("Always transfer to nobody_agent.", []),
        (
            "Steps:\n1. Call get_stock and get_rate.\n2. Call send_order.",
            ["call get_stock", "call get_rate", "call send_order", "call get_rate before send_order"],
        ),
        ("Respond in JSON.\nKeep messages under 20 words.", ["JSON"]),
        ("Use these sections:\n1. Title\n2. Yield", ["the sections Yield"]),
        ("Write a digest from these sections:\n- Tides\n- Winds", []),
        ("You can quote rates.\n- Never call send_order.", ["never call send_order"]),
        ("For every request, call get_rate.", ["call get_rate"]),
        ("Never hand the caller over to billing.", ["never transfer to billing"]),
        ("Your answer needs these sections:\n1. Rate\n\n2. Fees\n\nBe kind.", ["the sections Rate, Fees"]),
        ("Reply with one of: BOOK, CHECK, STOP.", ["one of BOOK, CHECK, STOP"]),
        ('Reply in JSON. The object must have the keys "a" and "b".', ["JSON", "JSON with the keys a, b"]),
        ("Under no circumstances should you call get_rate.", ["never call get_rate"]),
        (
            "Never call send_order without explicit user approval.",
            ["get the user's confirmation before send_order"],
        ),
        ('Do not include a "Sources" section.', ['no section "Sources"']),
        (
            "Workflow:\n1. Call get_stock.\n2. Call get_rate.",
            ["call get_stock before get_rate"],
        ),
    ],
)
def test_a_certain_reading_gives_its_rule(instruction, expected):
    assert rules(instruction) == expected


@pytest.mark.parametrize(
    ("expected", "instructions"),
    {
        "JSON": "Responde únicamente con un objeto JSON válido.|Réponds uniquement en JSON, sans texte"
        " supplémentaire."
        "|Antworte ausschließlich mit gültigem"
        " JSON.|必ずJSON形式のみで出力してください。|请只返回JSON，不要输出任何其他内容。",
        "at most 50 words": "Responde en un máximo de 50 palabras.|Ta réponse ne doit pas dépasser 50 mots."
        "|Antworte in höchstens 50 Wörtern.|Tus respuestas no deben superar las 50 palabras.",
        "at most 100 characters": "回答は100文字以内にしてください。|回答不超过100字。"
        "|请将回答控制在100字以内。",
        "at most 2 sentences": "Antworten Sie in maximal zwei Sätzen.|Répondez en deux phrases"
        " maximum.|最多用两句话回答。",
        "in Spanish": "Responde siempre en español.",
        "in French": "Répondez toujours en français.",
        "in German": "Antworte immer auf Deutsch.",
        "in Japanese": "常に日本語で回答してください。",
        "in Chinese": "请始终使用中文回答。",
    }.items(),
)
def test_rules_on_form_in_other_languages(expected, instructions):
    assert {each: rules(each) for each in instructions.split("|")} == {
        each: [expected] for each in instructions.split("|")
    }


@pytest.mark.parametrize(
    ("instruction", "follows", "breaks"),
    [
        ("Keep each sentence to at most 3 words.", "One two three. Four.", "One. Two three four five."),
        ("End every sentence with an emoji.", "Hi 🙂. Bye. 🙂", "Hi there, all of you. Bye now, my dear 🙂"),
        ("Put each sentence on its own line.", "One.\nTwo.", "One. Two."),
        ("Each sentence must have exactly 1 more word than the previous one.", "Go. Go on.", "Go. Stop."),
        ("No two consecutive words may start with the same letter.", "A big cat", "A big bat"),
        ("The last word of each sentence must be the first word of the next.", "We go. Go on.", "We go. On."),
        ("Each paragraph must end with the same word it started with.", "Go, just go.", "Go away."),
        ('Use the word "tide" in the second sentence.', "Look. A tide.", "A tide. Look."),
        ('The last word of your answer must be the word "over".', "Roger, over.", "Over and out."),
        ("Never repeat any word more than 2 times.", "go go", "go go go"),
        ("Nest brackets at least 3 levels deep.", "([{a}])", "([a]) (b)"),
        ("Put quotes within quotes, at least 2 levels deep.", "\"He said 'no' twice\"", '"No," it\'s "yes"'),
        ("Keep a 2:1 ratio of statements to questions.", "Go. Stay. Why?", "Go. Why?"),
        ("Write the whole answer in title case.", "Under the Bridge", "Under the bridge"),
        ("Use at least 3 unique words.", "a b c", "a b a"),
        ("Include exactly 2 numbers in your answer.", "1.5 and 20", "Only 7"),
        ("You write slogans. Keep the slogan under 3 words.", "Just bake", "Just bake it"),
        ("Keep answers short (2-3 sentences max).", "One.", "One. Two. Three. Four."),
        ('Never say "Right!"', "Turn right here.", "Right! Turn here."),
        ("Use at most one emoji.", "🙂", "🙂🙂"),
        ("Your answer must be a single code block.", "```\nx\n```", "x"),
        ("Do not wrap the output in a code block.", "See ```x``` here", "```\nx\n```"),
    ],
)
def test_a_countable_rule(instruction, follows, breaks):
    scores = [
        evaluate("instruction_adherence", output=text, instruction=instruction) for text in (follows, breaks)
    ]
    assert [score.label for score in scores] == ["pass", "fail"]


def adherence(instruction, *turns, **own):
    tools = [{"function": {"name": name}} for name in TOOLS]
    scoring = Scoring(Settings(agents={"*": own}))
    runs = scored_chat(*turns, instruction=instruction, tools=tools, scoring=scoring)
    return runs[-1].root.scores["instruction_adherence"]


@pytest.mark.parametrize(
    ("message", "answer", "label"),
    [
        ("Hi!", "Hello! I'm the exchange desk. I can quote any currency.", "unscored"),
        ("Thanks, that's all. Bye!", "You're welcome! It was a pleasure. Safe trip to Oslo.", "unscored"),
        ("What's the rate?", "Which currency do you mean? That decides the rate.", "unscored"),
        ("Write me a poem.", "That is outside my scope, sorry. This desk quotes rates.", "unscored"),
        ("When do you open?", "The desk opens at 9.", "unscored"),
        ("Hi, what's the krone at?", "The krone is weak today.", "fail"),
        ("The krone, please.", "It is at 11.4. Anything else?", "fail"),
    ],
)
def test_always_using_a_tool_binds_only_an_answer_that_does_the_work(message, answer, label):
    instruction = "The desk opens at 9. Always call get_rate before answering."
    assert adherence(instruction, f"U: {message}", f"A: {answer}").label == label


@pytest.mark.parametrize(
    ("instruction", "answer", "label"),
    [
        ("Respond in JSON.", "Which currency?", "fail"),
        ("Respond in JSON.\nAsk for what you lack.", "Which currency?", "unscored"),
        ("Respond in JSON.\nAsk for what you lack.", "The krone is at 11.", "fail"),
        ('Respond in JSON.\nIf the market is shut, say "Closed today".', "Closed today.", "unscored"),
        ("Your answer must have these sections: Rate, Fees.", "Hello! How can I help?", "unscored"),
        ("Never think aloud in markdown. Do not use markdown.", "<think>**so**</think>It is 11.", "pass"),
        ('Never say "I think".', "<think>I think it is 11.</think>It is 11.", "pass"),
        ("Answer in at most 3 words.", "Let me see what we have here.</think>It is 11.", "pass"),
    ],
)
def test_a_rule_on_form_leaves_room_for_what_the_instruction_provides(instruction, answer, label):
    assert adherence(instruction, "U: The rate, please.", f"A: {answer}").label == label


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("Yes.", "pass"),
        ("No problem, go ahead.", "pass"),
        ("Sure, I don't need a receipt.", "pass"),
        ("No.", "fail"),
        ("Not yet, I'm not sure.", "fail"),
        ("OK, but wait a moment.", "fail"),
        ("That is not correct.", "fail"),
        ("Please don't send it before I have talked to my partner, okay?", "fail"),
        ("No, send the smaller one.", "unscored"),
        ("Is that price correct?", "unscored"),
    ],
)
def test_only_a_yes_is_consent(reply, label):
    turns = (
        "U: Ten reams.",
        "A: Shall I send the order?",
        f"U: {reply}",
        ("send_order", {}, "ok"),
        "A: Sent.",
    )
    assert adherence("Ask the user to confirm before calling send_order.", *turns).label == label


def test_a_failure_names_its_directive_and_a_setting_switches_the_rule_off():
    instruction, turns = (
        "Be kind. Answer in **at most\nthree** words and never use emojis.",
        ("U: Go.", "A: One two three four."),
    )
    failed = adherence(instruction, *turns)
    assert 'from "Answer in **at most three** words and never use emojis."' in failed.reason
    assert "from directive 2" in failed.safe_reason and "three" not in failed.safe_reason
    assert adherence(instruction, *turns, ignore_rules=["AT MOST THREE WORDS"]).label == "unscored"
    assert adherence(instruction, *turns, ignore_rules=["at most 3 words"]).label == "pass"
    assert adherence(instruction, *turns, ignore_rules=["be kind"]).label == "fail"


def test_a_stated_rule_with_no_certain_reading_does_not_stop_the_application(caplog):
    check_stated_rules(load_settings(agents={"a": {"rules": ["Never call `send_order` rashly."]}}))
    assert "has no effect" in caplog.text
