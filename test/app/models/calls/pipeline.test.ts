import { trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect, it, onTestFinished } from "vitest";
import { callSettingsSchema } from "../../../../src/domain/models/calls/settings.ts";
import { ask, callPipeline, failure } from "../../../support/calls.ts";

it("reports spans only when asked, and without any text", async () => {
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  onTestFinished(() => trace.disable());
  await (await callPipeline()).scripted().chat(ask());
  expect(exporter.getFinishedSpans()).toEqual([]);

  const { scripted } = await callPipeline({ tracing: true });
  await scripted().chat(ask());
  await expect(scripted(() => Promise.reject(failure(401))).chat(ask())).rejects.toThrow();
  const spans = exporter.getFinishedSpans().map(({ name, attributes, status }) => ({ name, attributes, status }));
  expect(spans).toMatchObject([
    { name: "chat judge", attributes: { "gen_ai.usage.output_tokens": 20, "tunesmith.run_id": "v001" } },
    { attributes: { "error.type": "provider_failed" } },
  ]);
  expect(JSON.stringify(spans)).not.toMatch(/Hello|Hi|Failed/);
});

it("follows the configured order: outside the retries, a timeout is a deadline for them all", async () => {
  const { scripted, clock } = await callPipeline({ middleware: ["structured_output", "timeout", "retry", "cost"] });
  const model = scripted(() => Promise.reject(failure(500, 4000)), { limits: { timeout_seconds: 10 } });
  await expect(clock.drive(model.chat(ask()))).rejects.toThrow("sent nothing for 10 s");
  expect(model.calls).toHaveLength(3);
});

it.each([
  [["structured_output"], "keep cost"],
  [["structured_output", "cost", "cost"], "list cost once"],
  [["structured_output", "rate_limit", "retry", "cost"], "put retry before rate_limit"],
])("refuses the order %j", (middleware, message) => {
  expect(callSettingsSchema.safeParse({ middleware }).error?.message).toContain(message);
});
