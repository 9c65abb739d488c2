import { cpSync, existsSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { beforeEach, expect, test } from "vitest";
import { project } from "../../adapters/cli/run-cli.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";
import { CACHE, llamaPrograms, nativeKernels, withLlamaServer } from "../support/llama-cpp.ts";
import { ollamaReplies } from "../support/ollama.ts";
import { publicData } from "../support/public-data.ts";

const banking = publicData("banking77/train.csv");
const [INTENTS, HELD_OUT, REPEATED] = [16, 200, 50];

const asked = ({ input }) => input.filter(({ role }) => role === "user");
const differing = (samples, replies) => replies.filter((reply, i) => reply !== samples[i].output).length;

/** Each request has only a user's message, so the prompt, the stops and the temperature all come from the file. */
async function llamaReplies(gguf, samples) {
  async function askEach(post) {
    const replies = [];
    for (const sample of samples) {
      const { choices } = await post("/v1/chat/completions", { messages: asked(sample) });
      replies.push(choices[0].message.content);
    }
    return replies;
  }
  return withLlamaServer(gguf, ["--ctx-size", "512"], askEach, { LD_PRELOAD: (await nativeKernels()).join(":") });
}

/** The data folder of a short fine-tune. Training is not what is tested, so it is kept between runs. */
const TRAINED = join(CACHE, "gguf-fine-tune");

beforeEach(async (context) => {
  context.skip(!(await llamaPrograms()), "llama.cpp is installed with micromamba");
  const all = parse(readFileSync(banking(context)), { columns: true });
  if (existsSync(TRAINED)) return;
  const intents = [...new Set(all.map(({ category }) => category))].slice(0, INTENTS);
  const rows = all.filter(({ category }) => intents.includes(category));
  const api = await serve();
  await api.upload("banking", rows.map((row) => JSON.stringify(row)).join("\n"));
  const run = await api.run({
    kind: "sft",
    base_model: "HuggingFaceTB/SmolLM2-135M-Instruct",
    dataset: "banking",
    columns: { input: "text", target: "category" },
    system_prompt: "Name the intent.",
    test_size: HELD_OUT,
    eval_every: 0,
    batch_size: 8,
    max_steps: 40,
    learning_rate: 1e-3,
  });
  expect(run.status).toBe("succeeded");
  await api.close();
  cpSync(api.dataDir, `${TRAINED}.part`, { recursive: true });
  renameSync(`${TRAINED}.part`, TRAINED);
});

/** Exports the fine-tune with --verify, and returns the samples of the two evals too. */
async function exported(dtype, limit) {
  const [dataDir, cli] = [scratchFolder(), project()];
  cpSync(TRAINED, dataDir, { recursive: true });
  const api = await serve({ dataDir });
  const options = ["--format", "gguf", "--dtype", dtype, "--verify", "--limit", String(limit), "--server", api.url];
  const { folder, files, verification } = await cli.json("export", "e001-final", cli.path("out"), ...options);
  const samplesOf = ({ id }) => api.list(id, "samples");
  const [ours, rounded] = [await samplesOf(verification.baseline), await samplesOf(verification.candidate)];
  await api.close();
  expect(ours).toHaveLength(limit);
  expect(new Set(ours.map(({ output }) => output)).size).toBeGreaterThan(INTENTS / 2);
  return { folder, gguf: join(folder, files.at(-1)), verification, ours, rounded };
}

test("llama.cpp repeats our greedy replies from the f32 file", async () => {
  const { gguf, ours, verification } = await exported("f32", REPEATED);
  expect(await llamaReplies(gguf, ours)).toEqual(ours.map(({ output }) => output));
  expect(verification.changed_replies).toBe(0);
});

test("Ollama repeats them from the Modelfile", async (context) => {
  const { folder, ours } = await exported("f32", REPEATED);
  const replies = await ollamaReplies(
    folder,
    ours.map((sample) => ({ messages: asked(sample) })),
    context,
  );
  expect(replies.map(({ message }) => message.content)).toEqual(ours.map(({ output }) => output));
});

test("--verify on q8_0 is within a point of what llama.cpp scores", async () => {
  const { gguf, ours, rounded, verification } = await exported("q8_0", HELD_OUT);
  const { baseline_mean, candidate_mean } = verification.scores.exact;
  console.log({ checkpoint: baseline_mean, verified: candidate_mean, changed: verification.changed_replies });
  const replies = await llamaReplies(gguf, ours);
  const right = replies.filter((reply, i) => reply.toLowerCase() === ours[i].target.toLowerCase()).length;
  console.log({
    llamaCpp: right / HELD_OUT,
    changed: differing(ours, replies),
    unlikeVerified: differing(rounded, replies),
  });
  expect(baseline_mean).toBeGreaterThan(0.3);
  expect(Math.abs(Math.round(HELD_OUT * candidate_mean) - right)).toBeLessThanOrEqual(HELD_OUT / 100);
});
