// An ADK TypeScript agent with a scripted model. It exports to OTEL_EXPORTER_OTLP_ENDPOINT.
import { BaseLlm, FunctionTool, InMemoryRunner, LlmAgent, maybeSetOtelProviders } from "@google/adk";
import { trace } from "@opentelemetry/api";
import { resourceFromAttributes } from "@opentelemetry/resources";

class ScriptedLlm extends BaseLlm {
  constructor(parts) {
    super({ model: "scripted" });
    this.parts = parts;
  }

  async *generateContentAsync() {
    yield { content: { role: "model", parts: [this.parts.shift()] } };
  }
}

const price = new FunctionTool({
  name: "price",
  description: "Look up an item's price.",
  parameters: { type: "OBJECT", properties: { item: { type: "STRING" } } },
  execute: ({ item }) => ({ item, usd: 18.75 }),
});

async function converse(sessionId, answer) {
  const lookup = { functionCall: { name: "price", args: { item: "teapot" } } };
  const model = new ScriptedLlm([lookup, { text: answer }]);
  const agent = new LlmAgent({ name: "shop", instruction: "Help with prices.", tools: [price], model });
  const runner = new InMemoryRunner({ agent, appName: "shop" });
  await runner.sessionService.createSession({ appName: "shop", userId: "buyer", sessionId });
  const newMessage = { role: "user", parts: [{ text: "What does a teapot cost?" }] };
  for await (const event of runner.runAsync({ userId: "buyer", sessionId, newMessage })) {
    if (event.errorCode) throw new Error(event.errorMessage);
  }
}

maybeSetOtelProviders([], resourceFromAttributes({ "service.name": "shop" }));
await converse("true-price", "A teapot costs $18.75.");
await converse("invented-price", "A teapot costs $24.30.");
await trace.getTracerProvider().getDelegate().forceFlush();
