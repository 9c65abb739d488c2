import { expect, onTestFinished, test } from "vitest";
import { backendContract } from "../../../src/testing/contracts/backend.ts";
import { ScratchEngine } from "../../support/engine.ts";

backendContract("The embedded engine", async () => new ScratchEngine({ threads: 1 }));

test("a killed engine fails what it held as a crash, and a new one takes over", async () => {
  const engine = new ScratchEngine({ threads: 1 });
  onTestFinished(() => engine.close());
  const model = { source: "builtin/tiny" };
  const request = { prompt: [1], count: 1, maxTokens: 2, temperature: 0, stop: [] };
  const doomed = await engine.openSampler({ model });
  const before = await doomed.sample(request);

  process.kill(engine.pid, "SIGKILL");
  await expect(doomed.sample(request)).rejects.toMatchObject({ code: "backend_crashed" });
  await doomed.close();

  expect(await (await engine.openSampler({ model })).sample(request)).toEqual(before);
});

test("tokens are streamed in order, each with its rollout, before the reply", async () => {
  const engine = new ScratchEngine({ threads: 1 });
  onTestFinished(() => engine.close());
  const sampler = await engine.openSampler({ model: { source: "builtin/tiny" } });
  const streamed = [[], []];
  const request = { prompt: [1], count: 2, maxTokens: 5, temperature: 1, stop: [] };
  const rollouts = await sampler.sample(request, undefined, (token, rollout) => streamed[rollout].push(token));
  expect(streamed).toEqual(rollouts.map(({ tokens }) => tokens));
});
