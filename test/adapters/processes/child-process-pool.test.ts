import { expect, it } from "vitest";
import { ChildProcessPool } from "../../../src/adapters/processes/child-process-pool.ts";

const pool = new ChildProcessPool(new URL("entry.ts", import.meta.url));
const call = (name, options = {}, args = []) => pool.run({ name, args, timeoutMs: 1000 }, { group: "a", ...options });

it("keeps the calls of one group to one other process", async () => {
  const replies = await Promise.all([1, 2, 3, 4].map((n) => call("echo", {}, [n])));
  expect(replies.map(({ result }) => result.args)).toEqual([[1], [2], [3], [4]]);
  const pids = new Set(replies.map(({ result }) => result.pid));
  expect(pids.size).toBe(1);
  expect(pids).not.toContain(process.pid);
});

it("passes on an error with its code", async () => {
  await expect(call("refuse")).rejects.toMatchObject({ name: "TunesmithError", code: "invalid_data", message: "No." });
});

it("does not make a call that was cancelled while it waited", async () => {
  const cancel = new AbortController();
  const calls = Promise.allSettled([call("echo"), call("die", { signal: cancel.signal })]);
  cancel.abort("cancelled");
  expect((await calls)[1].reason).toBe("cancelled");
});

it("fails only the call whose process dies, with a code that is not retried", async () => {
  const [died, next] = await Promise.allSettled([call("die"), call("echo", {}, [5])]);
  expect(died.reason).toMatchObject({ code: "too_large" });
  expect(next.value.result.args).toEqual([5]);
});

it("lets a second caller in after one call of a first caller who has many waiting", async () => {
  const [busy, other] = [new AbortController().signal, new AbortController().signal];
  const order = [];
  const ask = (signal, name) => call("echo", { signal }).then(() => order.push(name));
  await Promise.all([...Array.from({ length: 4 }, () => ask(busy, "busy")), ask(other, "other")]);
  expect(order).toEqual(["busy", "other", "busy", "busy", "busy"]);
});
