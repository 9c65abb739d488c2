import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { project } from "../../adapters/cli/run-cli.ts";
import { serve } from "../../support/service.ts";
import { publicData } from "../support/public-data.ts";
import { pythonEnv, TORCH } from "../support/python.ts";

const banking = publicData("banking77/test.csv");
const [STEPS, MAX_TOKENS] = [4, 8];
const REQUIREMENTS = [TORCH, "transformers==5.27.1", "peft==0.22.0", "trl==1.20.0"];

/** TRL takes most of the test's time, so its output is kept until the job, the script or a version changes. */
async function trainedByTrl(job) {
  const script = join(import.meta.dirname, "trl_sft.py");
  const hash = createHash("sha256")
    .update(JSON.stringify([job, REQUIREMENTS]))
    .update(readFileSync(script));
  const folder = join(import.meta.dirname, "../../../.cache/trl", hash.digest("hex").slice(0, 12));
  const answer = join(folder, "answer.json");
  if (!existsSync(answer)) {
    const python = await pythonEnv("trl", REQUIREMENTS);
    writeFileSync(answer, JSON.stringify(await python.run(script, { ...job, folder })));
  }
  return { folder, theirs: JSON.parse(readFileSync(answer, "utf8")) };
}

test("an adapter that TRL trained has the same loss and replies here, and trains on from that loss", async (context) => {
  const rows = parse(readFileSync(banking(context)), { columns: true }).filter((_, i) => i % 80 === 0);
  const chatOf = (text, category) => [
    { role: "user", content: text },
    { role: "assistant", content: category },
  ];
  const chats = rows.map(({ text, category }) => chatOf(text, category));
  // The tokenizer that TRL saves splits two spaces before a digit differently from SmolLM2's own tokenizer.json.
  const held = [...chats.filter((_, i) => i % 4 === 0), chatOf("I was charged  20 twice", "transaction_charged_twice")];
  const train = chats.filter((_, i) => i % 4 !== 0);

  const cli = project();
  const model = "HuggingFaceTB/SmolLM2-135M-Instruct";
  const { folder, theirs } = await trainedByTrl({ model, steps: STEPS, max_tokens: MAX_TOKENS, train, test: held });
  expect(theirs.base_loss - theirs.loss).toBeGreaterThan(0.5);

  const configFile = cli.path("tunesmith.yaml");
  const added = await cli.run("models", "add", "trl", join(folder, `checkpoint-${STEPS}`), "--config", configFile);
  expect(added.stdout).toContain(`an adapter of ${model}`);
  const api = await serve({ configFile });
  const gaps = [];
  for (const [i, chat] of held.entries()) {
    const request = { model: "trl", messages: [chat[0]], temperature: 0, max_tokens: MAX_TOKENS, logprobs: true };
    const [{ message, logprobs }] = (await api.post("/v1/chat/completions", request)).body.choices;
    expect(message.content).toBe(theirs.replies[i].text);
    gaps.push(...logprobs.content.map(({ logprob }, at) => Math.abs(logprob - theirs.replies[i].logprobs[at])));
  }

  const jsonl = (all) => all.map((messages) => JSON.stringify({ messages })).join("\n");
  await api.upload("train", jsonl(train));
  await api.upload("held", jsonl(held));
  const spec = { kind: "sft", base_model: "trl", dataset: "train", test_dataset: "held", batch_size: 4, max_steps: 3 };
  const { id, result } = await api.run({ ...spec, learning_rate: 1e-3 });
  const start = (await api.list(id, "metrics"))[0]["test/nll"];
  const losses = { base: theirs.base_loss, peft: theirs.loss, start, end: result.test_nll };
  console.log(`${held.length} equal replies, largest logprob gap`, Math.max(...gaps), losses);
  expect(gaps.length).toBeGreaterThan(held.length);
  expect(Math.max(...gaps)).toBeLessThan(1e-3);
  expect(start).toBeCloseTo(theirs.loss, 3);
  expect(result.test_nll).toBeLessThan(start);
});
