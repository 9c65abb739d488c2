import fc from "fast-check";
import { describe, expect, it, vi } from "vitest";
import { MemoryRateLedger } from "../../../../src/adapters/memory-rate-ledger.ts";
import { TunesmithError } from "../../../../src/domain/errors.ts";
import { ask, callPipeline, failure, reply, times } from "../../../support/calls.ts";
import { settle } from "../../../support/manual-clock.ts";

describe("rate limits", () => {
  it("are shared by a provider's models, and count retries", async () => {
    const { scripted, clock } = await callPipeline();
    const limits = { requests_per_minute: 2 };
    const flaky = scripted(({ index }) => (index === 0 ? Promise.reject(failure(500)) : reply()), { limits });
    const other = scripted(undefined, { limits, name: "other", runId: "v002" });
    await clock.drive(flaky.chat(ask()));
    await clock.drive(other.chat(ask()));
    expect(other.calls.map(({ at }) => at)).toEqual([60_000]);
  });

  it("keep the tokens of any minute within the limit", async () => {
    const size = fc.record({ output: fc.integer({ min: 1, max: 600 }), ms: fc.integer({ min: 0, max: 90_000 }) });
    const property = fc.asyncProperty(fc.array(size, { minLength: 10, maxLength: 30 }), async (sizes) => {
      const { scripted, clock } = await callPipeline();
      const sent: { at: number; tokens: number }[] = [];
      const model = scripted(
        async ({ index }) => {
          const { output = 0, ms = 0 } = sizes[index] ?? {};
          sent.push({ at: clock.now(), tokens: 10 + output });
          await new Promise<void>((resolve) => clock.after(ms, resolve));
          return reply({ usage: { inputTokens: 10, outputTokens: output } });
        },
        { limits: { tokens_per_minute: 2000 } },
      );
      await clock.drive(Promise.all(sizes.map(() => model.chat(ask({ generation: { max_tokens: 600 } })))));
      for (const first of sent) {
        const minute = sent.filter(({ at }) => at >= first.at && at < first.at + 60_000);
        expect(minute.reduce((sum, { tokens }) => sum + tokens, 0)).toBeLessThanOrEqual(2000);
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 10 });
  });

  it("free what a call did not use, send an oversized call alone, and skip a cancelled one", async () => {
    const { scripted, clock } = await callPipeline();
    const model = scripted(undefined, { limits: { tokens_per_minute: 1000 } });
    await Promise.all(times(10, () => model.chat(ask())));
    const huge = ask({ generation: { max_tokens: 5000 } });
    const cancel = new AbortController();
    const waiting = Promise.allSettled([model.chat(huge, { signal: cancel.signal }), model.chat(ask())]);
    await settle();
    expect(model.calls).toHaveLength(10);
    cancel.abort();
    expect(await waiting).toMatchObject([{ status: "rejected" }, { status: "fulfilled" }]);
    await clock.drive(model.chat(huge));
    expect(model.calls.map(({ at }) => at)).toEqual([...times(11, () => 0), 60_000]);
  });

  it("count a call for as long as it lasts, and leave no timer behind", async () => {
    const { scripted, clock } = await callPipeline();
    const model = scripted(() => new Promise((end) => clock.after(500_000, () => end(reply()))), {
      limits: { requests_per_minute: 1 },
    });
    await clock.drive(Promise.all(times(2, () => model.chat(ask()))));
    await settle();
    expect(model.calls.map(({ at }) => at)).toEqual([0, 560_000]);
    expect(clock.timers.size).toBe(0);
  });

  it("ask the ledger nothing for a provider without rates, and report a burst together", async () => {
    const ledger = new MemoryRateLedger(Date);
    const report = vi.spyOn(ledger, "report");
    await (await callPipeline({}, undefined, ledger)).scripted().chat(ask());
    expect(report).not.toHaveBeenCalled();
    const model = (await callPipeline({}, undefined, ledger)).scripted(undefined, {
      limits: { requests_per_minute: 99 },
    });
    await Promise.all(times(50, () => model.chat(ask())));
    expect(report.mock.calls.length).toBeLessThan(15);
  });

  it("send nothing while the ledger is away, and carry on once it is back", async () => {
    const ledger = new MemoryRateLedger(Date);
    vi.spyOn(ledger, "report").mockRejectedValueOnce(new TunesmithError("storage_unavailable", "Away."));
    const model = (await callPipeline({}, undefined, ledger)).scripted(undefined, {
      limits: { requests_per_minute: 1 },
    });
    await expect(model.chat(ask())).rejects.toMatchObject({ code: "storage_unavailable" });
    expect(model.calls).toHaveLength(0);
    await model.chat(ask());
    expect(model.calls).toHaveLength(1);
  });
});

it("halves the concurrency once for a burst of 429s, and then recovers", async () => {
  const { scripted } = await callPipeline({ retry: { attempts: 1 } });
  const open: ((throttled: boolean) => void)[] = [];
  const model = scripted(
    () =>
      new Promise((resolve, reject) => open.push((throttled) => (throttled ? reject(failure(429)) : resolve(reply())))),
    { limits: { concurrency: 8 } },
  );
  for (let call = 0; call < 80; call++) model.chat(ask()).catch(() => {});
  const rounds: number[] = [];
  for (let round = 0; round < 9; round++) {
    await settle();
    rounds.push(open.length);
    for (const end of open.splice(0)) end(round === 0);
  }
  expect(rounds.slice(0, 3)).toEqual([8, 4, 5]);
  expect(rounds.slice(-2)).toEqual([8, 8]);
});
