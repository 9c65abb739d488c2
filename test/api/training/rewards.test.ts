import { expect, test } from "vitest";
import { configFile, fakeProvider } from "../../support/chat-providers.ts";
import { PETS_CSV, PETS_SFT } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";

const GRPO = { ...PETS_SFT, kind: "grpo", batch_size: 4, group_size: 4, generation: { max_tokens: 6 } };
const RUBRIC = { type: "rubric", model: "judge", prompt: "Is it good?" };
/** Abstains on every cat, and otherwise prefers some first characters to others. */
const GRADER = `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, output, values } = JSON.parse(line);
  const score = values.animal === "cat" ? null : (output.codePointAt(0) ?? 0) % 2;
  console.log(JSON.stringify({ id, score, reason: values.animal }));
})`;

async function setUp(verdict: () => string | number = () => "<analysis>Fair.</analysis><score>4</score>") {
  const judge = await fakeProvider("openai", verdict);
  const api = await serve({
    overrides: ["calls.retry.attempts=1"],
    configFile: configFile({
      providers: { a: judge.settings },
      models: { judge: { provider: "a", model: "j", price: { input: 1000, output: 0 } } },
      commands: { mine: { run: [process.execPath, "-e", GRADER], persistent: true, concurrency: 1 } },
    }),
  });
  await api.upload("pets", PETS_CSV);
  return api;
}

test("rewards add up by weight, and a rollout that one cannot score is counted and not trained on", async () => {
  const api = await setUp();
  await api.upload("pets", `animal,sound\ncat,meow\n${"dog,woof\n".repeat(23)}`);
  const rewards = [
    { type: "command", command: "mine", weight: 2 },
    { ...RUBRIC, weight: -1 },
  ];
  const run = await api.run({ ...GRPO, rewards, batch_size: 12, max_steps: 2 });
  expect(run.status).toBe("succeeded");
  expect(run.warnings).toEqual([expect.stringMatching(/got no reward.*command: cat/)]);
  const samples = await api.list(run.id, "samples");
  for (const { target, reward, rewards, advantage, error } of samples) {
    if (target === "meow") expect([reward, advantage, error]).toEqual([null, null, "command: cat"]);
    else expect(reward).toBe(2 * rewards.command - 0.75);
  }
  const [first, second] = await api.list(run.id, "metrics");
  expect(first["env/all/reward/failed"] + second["env/all/reward/failed"]).toBe(4);
  expect(first.num_sequences + second.num_sequences).toBe(samples.filter(({ advantage }) => advantage).length);
});

test("a run stops for a judge that never scores, a wrong key or a spent budget", async () => {
  let verdict: string | number = "No idea.";
  const api = await setUp(() => verdict);
  const blank = await api.run({ ...GRPO, rewards: [RUBRIC] });
  expect(blank.error.message).toMatch(/16 of 16 rollouts got no reward.*rubric: The judge's score is missing/);
  const broke = await api.run({ ...GRPO, seed: 1, rewards: [RUBRIC], max_cost: 0.001 });
  expect(broke.error.code).toBe("budget_exceeded");
  verdict = 401;
  const locked = await api.run({ ...GRPO, seed: 2, rewards: [RUBRIC] });
  expect([locked.error.code, await api.list(locked.id, "metrics")]).toEqual(["provider_failed", []]);
});

test("rewards are checked at submission", async () => {
  const api = await setUp();
  const refusal = async (keys) => (await api.post("/v1/runs", { ...GRPO, ...keys })).body.detail;
  expect(await refusal({})).toMatch(/rewards: there is nothing to learn from/);
  expect(await refusal({ rewards: ["inverse_loss", { type: "command", command: "mien" }] })).toMatch(
    /rewards\[1\]\.command.*"mine"/,
  );
  expect(await refusal({ rewards: ["answer_coverage"], columns: { input: "animal" } })).toMatch(
    /answer_coverage needs a target/,
  );
});

test("inverse_loss rises without labels, and the run says that it is collapsing", async () => {
  const api = await setUp();
  const unlabelled = { rewards: ["inverse_loss"], columns: { input: "animal" }, epochs: 4, test_size: 4 };
  const { id, result, warnings } = await api.run({ ...GRPO, ...unlabelled, group_size: 8, lr_schedule: "constant" });
  const [first] = await api.list(id, "metrics");
  expect(result.test_reward).toBeGreaterThan(first["test/env/all/reward/total"] + 1);
  expect(result.test_metrics["test/nll"]).toBeNull();
  expect(warnings).toContainEqual(expect.stringMatching(/^Entropy is collapsing/));
});

test("held-out NLL is what sft measures on the same rows", async () => {
  const api = await setUp();
  const short = { test_size: 4, max_steps: 1 };
  const runs = [
    await api.run({ ...GRPO, ...short, rewards: ["answer_coverage"] }),
    await api.run({ ...PETS_SFT, ...short }),
  ];
  const [[grpo], [sft]] = await Promise.all(runs.map(({ id }) => api.list(id, "metrics")));
  expect(grpo["test/nll"]).toBeCloseTo(sft["test/nll"], 4);
  expect(grpo["test/env/all/reward/answer_coverage"]).toBeLessThan(0);
});
