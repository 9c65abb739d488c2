import { expect, test, vi } from "vitest";
import { batchLogprobCalls } from "../../../src/adapters/engine/process/batch-calls.ts";

test("calls made together go as one message, however many awaits precede each", async () => {
  const send = vi.fn(async (texts) => texts.map(({ tokens }) => ({ scores: [{ logprob: tokens[0] }] })));
  const { logprobs } = batchLogprobCalls(send);
  const after = async (awaits) => {
    for (let i = 0; i < awaits; i++) await undefined;
    return logprobs([awaits]);
  };
  expect(await Promise.all([0, 30, 2].map(after))).toEqual([[0], [30], [2]]);
  await after(7);
  expect(send.mock.calls.map(([texts]) => texts.length)).toEqual([3, 1]);
});

test("the work is dropped once its last caller has gone, and not before", async () => {
  let work: AbortSignal | undefined;
  const { logprobs } = batchLogprobCalls((_, signal) => {
    work = signal;
    return new Promise(() => {});
  });
  const callers = [new AbortController(), new AbortController()];
  const calls = callers.map(({ signal }) => logprobs([1, 2], signal));
  await new Promise(setImmediate);
  for (const [i, caller] of callers.entries()) {
    expect(work?.aborted).toBe(false);
    caller.abort(new Error("Enough."));
    await expect(calls[i]).rejects.toThrow("Enough.");
  }
  expect(work?.aborted).toBe(true);
});
