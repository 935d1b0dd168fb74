"""A scripted Live API session, under ADK's real connection to Gemini."""

import asyncio
from contextlib import aclosing, asynccontextmanager

from google.adk.agents.live_request_queue import LiveRequestQueue
from google.adk.models.base_llm import BaseLlm
from google.adk.models.gemini_llm_connection import GeminiLlmConnection
from google.genai import types

from spanscore.adk.conversing import USER_ID

DONE = {"server_content": {"turn_complete": True}}
CUT_IN = {"server_content": {"interrupted": True}}
AUDIO = {
    "server_content": {"model_turn": {"parts": [{"inline_data": {"data": b"00", "mime_type": "audio/pcm"}}]}}
}
WAIT = "for what the application sends"


def hears(text):
    return {"server_content": {"input_transcription": {"text": text}}}


def says(text):
    return {"server_content": {"output_transcription": {"text": text}}}


def asks(tool, **args):
    return {"tool_call": {"function_calls": [{"name": tool, "args": args}]}}


class Session:
    session_id = "live"

    def __init__(self, script):
        self.script, self.sent = script, asyncio.Queue()

    async def receive(self):
        while self.script:
            message = self.script.pop(0)
            if message is WAIT:
                await self.sent.get()
            elif callable(message):
                message()
            else:
                yield types.LiveServerMessage.model_validate(message)
        await asyncio.Event().wait()

    async def send_tool_response(self, **_):
        self.sent.put_nowait(None)

    async def send(self, **_):
        self.sent.put_nowait(None)

    async def send_realtime_input(self, text=None, **_):
        if text:
            self.sent.put_nowait(None)

    async def send_client_content(self, **_):
        pass

    async def close(self):
        pass


class LiveModel(BaseLlm):
    """A 2.5 model gives its calls when its turn is complete, and a later one at once."""

    model: str = "gemini-3.1-flash-live-preview"
    script: list

    async def generate_content_async(self, llm_request, stream=False):
        yield

    @asynccontextmanager
    async def connect(self, llm_request):
        yield GeminiLlmConnection(Session(self.script), model_version=self.model)


async def talk(runner, session, turns, queue=None, on_turn=lambda: None, **options):
    """Listens until the model has completed this many turns, and hangs up."""
    events = runner.run_live(
        user_id=USER_ID, session_id=session, live_request_queue=queue or LiveRequestQueue(), **options
    )
    async with asyncio.timeout(60), aclosing(events):
        async for event in events:
            if event.turn_complete:
                on_turn()
                if not (turns := turns - 1):
                    break
