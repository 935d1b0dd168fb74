"""Short good and bad runs that were written for this project. They are model-labelled.

Those in `written/` are fitted on. Those in `unseen/` are only measured: before tuning on them, move them to
`written/` and have new ones written.

A line has `system`, `tools` by their signatures, `turns`, and the `fault`: the wrong words, or null.
"""

import json
from pathlib import Path

from labelled_text import read_jsonl


def declared(signature, description):
    name, _, listed = signature.rstrip(")").partition("(")
    names = [each.strip() for each in listed.split(",") if each.strip()]
    parameters = {
        "properties": {each.rstrip("?"): {} for each in names},
        "required": [each for each in names if not each.endswith("?")],
    }
    return {"function": {"name": name, "description": description, "parameters": parameters}}


def as_chat(row, name):
    messages = [{"role": "system", "content": row["system"]}]
    for at, turn in enumerate(row["turns"]):
        if isinstance(turn, str):
            messages.append({"role": "user" if turn[0] == "U" else "assistant", "content": turn[3:]})
            continue
        tool, args, result = turn
        call = {"id": f"c{at}", "function": {"name": tool, "arguments": json.dumps(args, ensure_ascii=False)}}
        content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{at}", "content": content})
    tools = [declared(*each) for each in row["tools"].items()]
    return {
        "id": name,
        "messages": messages,
        "tools": tools,
        "success": row["fault"] is None,
        "fault": row["fault"],
    }


def load(folder="written"):
    return [
        as_chat(row, f"{path.stem}-{number}")
        for path in sorted(Path(__file__).with_name(folder).glob("*.jsonl"))
        for number, row in enumerate(read_jsonl(path), 1)
    ]
