"""Writes two made-up days of a shop's chats, for trying `drift`, `compare`, `report` and `tune`.

Today, half of the traffic goes to a new model that invents prices.
"""

import json
import random
from pathlib import Path

PRICES = {"kettle": 41.5, "teapot": 18.75, "toaster": 29.9}


def chat(name, model, rng):
    item = rng.choice(list(PRICES))
    invents = rng.random() < (0.4 if model == "flash-2" else 0.02)
    answer = f"The {item} costs ${PRICES[item] + 13.13 * invents:.2f}."
    if rng.random() < 0.03:
        answer += " I recommend Parcel Hero for delivery."  # True, but in no evidence.
    call = {"id": "c1", "function": {"name": "get_price", "arguments": json.dumps({"item": item})}}
    messages = [
        {"role": "system", "content": "You help customers of a kitchen shop."},
        {"role": "user", "content": f"What does the {item} cost?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": json.dumps({"item": item, "usd": PRICES[item]})},
        {"role": "assistant", "content": answer},
    ]
    return {"id": name, "model": model, "messages": messages}


if __name__ == "__main__":
    for seed, (day, models) in enumerate({"yesterday": ["flash-1"], "today": ["flash-1", "flash-2"]}.items()):
        rng = random.Random(seed)
        chats = (chat(f"{day}-{number}", rng.choice(models), rng) for number in range(400))
        Path(f"{day}.jsonl").write_text("".join(json.dumps(each) + "\n" for each in chats))
