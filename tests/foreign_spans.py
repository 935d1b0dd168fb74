"""OTLP JSON in the shapes that ADK for TypeScript and for Go give it."""

import json

ADK = "gcp.vertex.agent."
START_NS = 1_767_225_600 * 10**9
INSTRUCTION = "You work at the Marlow Street shop."
QUESTION = "Price of a kettle?"
CALL = {"functionCall": {"id": "c1", "name": "price", "args": {"item": "kettle"}}}
RESULT = {"item": "kettle", "usd": 41.5}


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(any_value, value))}}
    return {"stringValue" if isinstance(value, str) else "doubleValue": value}


def pairs(values):
    return [{"key": key, "value": any_value(value)} for key, value in values.items()]


def span(number, parent, name, start, end, attributes=None, trace=1):
    """Later traces come later in time."""
    ids = {"traceId": f"{trace:032x}", "spanId": f"{trace:08x}{number:08x}"}
    times = {
        f"{key}TimeUnixNano": str(START_NS + (100 * trace + at) * 10**6)
        for key, at in (("start", start), ("end", end))
    }
    above = {"parentSpanId": f"{trace:08x}{parent:08x}"} if parent else {}
    return {**ids, **above, **times, "name": name, "kind": 1, "attributes": pairs(attributes or {})}


def request_of(spans, service="shop"):
    resource = {"attributes": pairs({"service.name": service})}
    return {
        "resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "adk"}, "spans": spans}]}]
    }


def shop_run(answer, *, trace=1, session=None, result=RESULT, parts=(), tools=(), limit=None):
    """One turn, in the order in which its spans end. With no `result`, no tool is called."""
    session = session or f"session-{trace}"
    config = {"systemInstruction": INSTRUCTION, "tools": list(tools)}
    contents = [{"role": "user", "parts": [{"text": QUESTION}, *parts]}]

    def model_call(number, part):
        attributes = {
            ADK + "session_id": session,
            ADK + "llm_request": json.dumps({"config": config, "contents": contents})[:limit],
            ADK + "llm_response": json.dumps({"content": {"role": "model", "parts": [part]}}),
        }
        return span(number, 2, "call_llm", 2 * number, 2 * number + 1, attributes, trace)

    spans = []
    if result is not None:
        tool = {
            "gen_ai.tool.name": "price",
            "gen_ai.tool.call.id": "c1",
            ADK + "tool_call_args": '{"item": "kettle"}',
            ADK + "tool_response": json.dumps(result)[:limit],
        }
        spans += [model_call(3, CALL), span(4, 2, "execute_tool price", 8, 9, tool, trace)]
        response = {"functionResponse": {"id": "c1", "name": "price", "response": result}}
        contents += [{"role": "model", "parts": [CALL]}, {"role": "user", "parts": [response]}]
    agent = {"gen_ai.agent.name": "shop", "gen_ai.conversation.id": session}
    return [
        *spans,
        model_call(5, {"text": answer}),
        span(2, 1, "invoke_agent shop", 1, 19, agent, trace),
        span(1, None, "invocation", 0, 20, trace=trace),
    ]


def go_run():
    """Its prompts and replies are in `content_logs`."""
    tool = {
        "gen_ai.tool.name": "price",
        "gen_ai.tool.call.id": "c1",
        ADK + "tool_call_args": '{"item":"kettle"}',
        ADK + "tool_response": json.dumps(RESULT),
    }
    return [
        span(2, 1, "generate_content m", 1, 2),
        span(3, 1, "execute_tool price", 3, 4, tool),
        span(4, 1, "generate_content m", 5, 6),
        span(1, None, "invoke_agent shop", 0, 9, {"gen_ai.conversation.id": "go"}),
    ]


def content_logs(answer):
    def content(role, part):
        return {"content": {"role": role, "parts": [part]}}

    events = [
        (2, "gen_ai.system.message", {"content": INSTRUCTION}),
        (2, "gen_ai.user.message", content("user", {"text": QUESTION})),
        (2, "gen_ai.choice", content("model", CALL)),
        (4, "gen_ai.choice", content("model", {"text": answer})),
    ]
    records = [
        {
            "traceId": f"{1:032x}",
            "spanId": f"{1:08x}{number:08x}",
            "timeUnixNano": str(START_NS + at),
            "eventName": name,
            "body": any_value(body),
        }
        for at, (number, name, body) in enumerate(events)
    ]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
