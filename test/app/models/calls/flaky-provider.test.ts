import { expect, it, onTestFinished } from "vitest";
import { openProviderModel } from "../../../../src/adapters/providers/providers.ts";
import { Pcg64 } from "../../../../src/domain/random.ts";
import type { ChatModel } from "../../../../src/ports/chat-model.ts";
import { ask, callPipeline, times } from "../../../support/calls.ts";
import { flakyProvider } from "../../../support/flaky-provider.ts";

const RATE = 200;

it("completes 1,000 requests over HTTP while 30% of calls fail, within the rate", async () => {
  const { wrap, clock, usage } = await callPipeline();
  const arrivals: number[] = [];
  const attempts = new Map<string, number>();
  const { url, seen } = await flakyProvider((prompt) => {
    // Time passes while calls travel, so they do not arrive as they were spaced when sent.
    clock.advance(7);
    arrivals.push(clock.now());
    const attempt = (attempts.get(prompt) ?? 0) + 1;
    attempts.set(prompt, attempt);
    return ([429, 500, "reset"] as const)[new Pcg64([Number(prompt), attempt]).next32() % 10] ?? 200;
  });
  const adapter = openProviderModel({ type: "openai", base_url: url }, { name: "cloud", model: "big", env: {} });
  onTestFinished(() => adapter.close());
  let inFlight = 0;
  const chat: ChatModel["chat"] = (request, options) => {
    inFlight++;
    return adapter.chat(request, options).finally(() => inFlight--);
  };
  const model = wrap({ chat, close: () => adapter.close() }, { limits: { requests_per_minute: RATE } });

  const prompts = times(1000, String);
  const all = Promise.all(prompts.map((content) => model.chat(ask({ messages: [{ role: "user", content }] }))));
  const replies = await clock.drive(all, () => inFlight === 0);

  expect(replies.map(({ text }) => text)).toEqual(prompts);
  expect(new Set(seen)).toEqual(new Set([200, 429, 500, "reset"]));
  expect(1 - 1000 / seen.length).toBeCloseTo(0.3, 1);
  const busiestMinute = Math.max(
    ...arrivals.map((from) => arrivals.filter((at) => at >= from && at < from + 60_000).length),
  );
  expect(busiestMinute).toBe(RATE);
  expect(await usage()).toMatchObject([{ calls: 1000, failed_calls: seen.length - 1000 }]);
}, 60_000);
