import { describe, expect, it } from "vitest";
import { errorFromBody } from "../../../../src/adapters/providers/failures.ts";
import { LEASE_MS, RENEW_MS } from "../../../../src/domain/models/calls/rates.ts";
import { age, ask, callPipeline, failure, hang, reply, times, unreachable } from "../../../support/calls.ts";
import { settle } from "../../../support/manual-clock.ts";

/** A call reserves $0.10 for its 100 tokens, and costs $0.02. */
const price = { input: 0, output: 1000 };
const exceeded = { code: "budget_exceeded" };

it("prices a call by the provider's figure, else the config's, else as unknown", async () => {
  const { scripted, usage } = await callPipeline();
  const both = { input: 2, output: 10 };
  expect((await scripted(() => reply({ cost: 0.5 }), { price: both }).chat(ask())).cost).toBe(0.5);
  expect((await scripted(undefined, { price: both }).chat(ask())).cost).toBe(0.00022);
  expect(await usage()).toMatchObject([{ calls: 2, input_tokens: 20, output_tokens: 40, cost: 0.50022 }]);
  expect((await scripted().chat(ask())).cost).toBeNull();
  expect((await scripted(() => reply({ usage: null }), { price: both }).chat(ask())).cost).toBeNull();
  expect(await usage()).toMatchObject([{ calls: 4, unpriced_calls: 2, cost: null, known_cost: 0.50022 }]);
});

it("takes a reported cost of zero only for a model without a price", async () => {
  const { scripted } = await callPipeline();
  const free = () => reply({ cost: 0 });
  expect((await scripted(free, { price }).chat(ask())).cost).toBe(0.02);
  expect((await scripted(free).chat(ask())).cost).toBe(0);
});

describe("max_cost", () => {
  it("holds over concurrent calls to two models, and is used up to the last safe call", async () => {
    const { scripted, usage } = await callPipeline();
    const models = ["a", "b"].map((name) => scripted(undefined, { name, price, maxCost: 1 }));
    const results = await Promise.allSettled(models.flatMap((model) => times(50, () => model.chat(ask()))));
    expect(results.filter(({ status }) => status === "rejected")).toMatchObject(
      times(54, () => ({ reason: exceeded })),
    );
    expect((await usage()).reduce((sum, row) => sum + row.known_cost, 0)).toBeCloseTo(0.92, 9);
  });

  it("holds across a crash, counting the calls that were in flight", async () => {
    const before = await callPipeline();
    await before.scripted(undefined, { price, maxCost: 0.41 }).chat(ask());
    const lost = before.scripted(hang, { price, maxCost: 0.41 });
    times(3, () => lost.chat(ask()));
    await settle();
    expect(lost.calls).toHaveLength(3);

    await age(before.db, LEASE_MS);
    const { scripted } = await callPipeline({}, before.db);
    await expect(scripted(undefined, { price, maxCost: 0.41 }).chat(ask())).rejects.toMatchObject(exceeded);
    await expect(scripted(undefined, { price, maxCost: 0.41, runId: "v002" }).chat(ask())).resolves.toBeDefined();
  });

  it("waits for another worker's refund, however long its call takes", async () => {
    const [slow, terms] = [await callPipeline(), { price, maxCost: 0.15 }];
    const other = await callPipeline({}, slow.db);
    const lengthy = slow.scripted(() => new Promise((end) => slow.clock.after(90_000, () => end(reply()))), terms);
    const first = lengthy.chat(ask());
    await settle();
    const patient = other.scripted(undefined, terms);
    const second = patient.chat(ask());
    for (let ms = 0; ms < 90_000; ms += RENEW_MS) {
      await settle();
      expect(patient.calls).toHaveLength(0);
      await age(slow.db, RENEW_MS);
      for (const { clock } of [slow, other]) clock.advance(RENEW_MS);
    }
    await expect(other.clock.drive(Promise.all([first, second]))).resolves.toHaveLength(2);
  });

  it("forgets a run once its calls have ended, failed or been cancelled", async () => {
    const { scripted, pipeline, clock } = await callPipeline();
    const cancel = new AbortController();
    const calls = Promise.allSettled([
      scripted(undefined, { price, maxCost: 1, runId: "v002" }).chat(ask()),
      scripted(undefined, { price, maxCost: 0, runId: "v003" }).chat(ask()),
      ...times(3, () => scripted(hang, { price, maxCost: 0.15 }).chat(ask(), { signal: cancel.signal })),
    ]);
    await settle();
    await settle();
    expect([...pipeline.budgets.queues.keys()]).toEqual(["v001"]);
    cancel.abort();
    await calls;
    expect([pipeline.budgets.queues.size, clock.timers.size]).toEqual([0, 0]);
  });

  it.each([
    ["a reply without usage", () => reply({ usage: null }), 2],
    ["a lost connection", () => Promise.reject(failure(undefined)), 2],
    ["a call that was turned away", () => Promise.reject(failure(429)), 5],
    ["a provider that is down", () => Promise.reject(unreachable()), 5],
    ["an error inside a 200", () => Promise.reject(errorFromBody({ code: 502, message: "Lost" })), 2],
  ])("lets through no more than it could owe for %s", async (_, answer, sent) => {
    const { scripted } = await callPipeline({ retry: { attempts: 1 } });
    const model = scripted(answer, { price, maxCost: 0.25 });
    await Promise.allSettled(times(5, () => model.chat(ask())));
    expect(model.calls).toHaveLength(sent);
  });

  it("counts the prompt", async () => {
    const { scripted } = await callPipeline();
    const model = scripted(undefined, { price: { input: 1000, output: 0 }, maxCost: 1 });
    await model.chat(ask());
    const long = ask({ messages: [{ role: "user", content: "語".repeat(330) }] });
    await expect(model.chat(long)).rejects.toMatchObject(exceeded);
  });

  it("refuses a call whose cost has no bound", async () => {
    const { scripted } = await callPipeline();
    expect(() => scripted(undefined, { maxCost: 1 })).toThrow("the price of judge is unknown");
    await expect(scripted(undefined, { price, maxCost: 1 }).chat(ask({ generation: {} }))).rejects.toThrow(
      "max_tokens",
    );
  });
});
