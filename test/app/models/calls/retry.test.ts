import { describe, expect, it } from "vitest";
import { ask, callPipeline, failure, hang, reply, times, unreachable } from "../../../support/calls.ts";
import { settle } from "../../../support/manual-clock.ts";

describe("retries", () => {
  it("back off by doubling up to a ceiling, and then give up", async () => {
    const { scripted, clock } = await callPipeline({ retry: { attempts: 5, initial_seconds: 1, max_seconds: 4 } });
    const model = scripted(() => Promise.reject(failure(500)));
    await expect(clock.drive(model.chat(ask()))).rejects.toThrow("Failed with 500. Gave up after attempt 5.");
    for (const [index, ceiling] of [1000, 2000, 4000, 4000].entries()) {
      const wait = (model.calls[index + 1]?.at ?? 0) - (model.calls[index]?.at ?? 0);
      expect(wait).toBeGreaterThanOrEqual(ceiling / 2);
      expect(wait).toBeLessThanOrEqual(ceiling);
    }
  });

  it.each([
    ["a run", "v001", 12],
    ["a served chat", undefined, 4],
  ])("try a provider that is down for as long as %s can wait", async (_, runId, attempts) => {
    const { scripted, clock } = await callPipeline();
    const model = scripted(() => Promise.reject(unreachable()), { runId });
    await expect(clock.drive(model.chat(ask()))).rejects.toThrow(`Gave up after attempt ${attempts}.`);
  });

  it("wait out Retry-After, and do not all return at once", async () => {
    const { scripted, clock } = await callPipeline();
    const model = scripted(({ index }) => (index < 8 ? Promise.reject(failure(503, 20_000)) : reply()));
    await clock.drive(Promise.all(times(8, () => model.chat(ask()))));
    const returns = model.calls.slice(8).map(({ at }) => at);
    expect(Math.min(...returns)).toBeGreaterThanOrEqual(20_000);
    expect(new Set(returns).size).toBeGreaterThan(1);
  });

  it("are not made for a wait of an hour, a bug, or a stream that has begun", async () => {
    const { scripted } = await callPipeline();
    await expect(scripted(() => Promise.reject(failure(429, 3_600_000))).chat(ask())).rejects.toThrow("3600 s");
    await expect(scripted(() => Promise.reject(new Error("bug"))).chat(ask())).rejects.toThrow("bug");
    const broken = scripted(({ onDelta }) => {
      onDelta?.({ type: "text", text: "H" });
      throw failure(undefined);
    });
    await expect(broken.chat(ask(), { onDelta: () => {} })).rejects.toMatchObject({ code: "provider_failed" });
    expect(broken.calls).toHaveLength(1);
  });

  it("stop when cancelled during a wait, and leave no timer", async () => {
    const { scripted, clock } = await callPipeline();
    const cancel = new AbortController();
    const call = scripted(() => Promise.reject(failure(500))).chat(ask(), { signal: cancel.signal });
    await settle();
    expect(clock.timers.size).toBe(1);
    cancel.abort(new Error("cancelled"));
    await expect(call).rejects.toThrow("cancelled");
    expect(clock.timers.size).toBe(0);
  });
});

describe("timeouts", () => {
  const limits = { timeout_seconds: 10 };

  it("abort and retry a silent attempt, and name the setting", async () => {
    const { scripted, clock } = await callPipeline({ retry: { attempts: 2 } });
    const model = scripted(hang, { limits });
    await expect(clock.drive(model.chat(ask()))).rejects.toThrow("providers.cloud.limits.timeout_seconds");
    expect(model.calls).toHaveLength(2);
  });

  it("end a call at the second, whatever attempts are left, and its silence is reported on the way", async () => {
    const { scripted, clock } = await callPipeline();
    const model = scripted(hang, { limits: { timeout_seconds: 12 } });
    const reports = [];
    await expect(clock.drive(model.chat(ask(), { onSilence: (text) => reports.push(text) }))).rejects.toThrow(
      "attempt 2",
    );
    expect(reports).toEqual([5, 10, 5, 10].map((seconds) => `judge has sent nothing for ${seconds} s.`));
  });

  it("spare a stream that keeps arriving, whose first token is timed", async () => {
    const { scripted, clock, usage } = await callPipeline();
    const model = scripted(
      ({ onDelta, signal }) => {
        for (const text of "slow") {
          clock.advance(9000);
          signal?.throwIfAborted();
          onDelta?.({ type: "text", text });
        }
        return reply();
      },
      { limits },
    );
    expect(await model.chat(ask(), { onDelta: () => {} })).toMatchObject({ firstTokenMs: 9000 });
    expect(await usage()).toMatchObject([{ calls: 1, mean_first_token_ms: 9000 }]);
  });
});
