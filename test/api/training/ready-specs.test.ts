import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { loadConfig } from "../../../src/app/config/load-config.ts";
import { leaderboardSpecSchema } from "../../../src/domain/evaluation/leaderboards/leaderboard-spec.ts";
import { SPEC_SCHEMAS } from "../../../src/domain/runs/spec-schemas.ts";
import { serve } from "../../support/service.ts";

const ROOT = join(import.meta.dirname, "../../..");
const read = (path) => parse(readFileSync(join(ROOT, path), "utf8"));
const FILES = ["config", "examples"].flatMap((folder) =>
  readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" })
    // A project's named evals have a format of their own, and are run in named-evals.test.ts.
    .filter((path) => path.endsWith(".yaml") && !/(^|[\\/])(evals|\.tunesmith)[\\/]/.test(path))
    .map((path) => join(folder, path)),
);

/** Made-up rows with the columns of the public datasets. */
const ROWS = {
  no_robots: (n) => ({
    prompt: `Count to ${n}.`,
    prompt_id: `id${n}`,
    messages: [
      { content: `Count to ${n}.`, role: "user" },
      { content: "No.", role: "assistant" },
    ],
    category: "Generation",
  }),
  "gsm8k-train": (n) => ({
    question: `What is ${n} + 1?`,
    answer: `${n} + 1 = <<${n}+1=${n + 1}>>${n + 1}\n#### ${n + 1}`,
  }),
  documents: (n) => ({ path: `${n}.md`, text: `Chapter ${n}. It was a dark night.` }),
  ultrafeedback: (n) => ({
    source: "flan",
    instruction: `Say ${n}.`,
    chosen_response: `${n}`,
    rejected_response: "No.",
  }),
};

test.each(FILES)("%s is valid", (path) => {
  if (basename(path) === "tunesmith.yaml") return void loadConfig({ file: join(ROOT, path), env: {} });
  const spec = read(path);
  if (basename(path) === "leaderboard.yaml") {
    // The CLI reads this key itself.
    const models = spec.models.map(({ system_prompt_file: _, ...model }) => model);
    return void leaderboardSpecSchema.parse({ ...spec, models });
  }
  // An eval's model may come from the command line.
  const whole = spec.kind === "eval" ? { model: "builtin/tiny", ...spec } : spec;
  expect(SPEC_SCHEMAS[whole.kind].safeParse(whole).error).toBeUndefined();
});

test("each ready spec has a small version, which takes a step on rows like those of its dataset", async () => {
  const api = await serve();
  for (const [name, row] of Object.entries(ROWS)) {
    await api.upload(name, JSON.stringify(Array.from({ length: 20 }, (_, n) => row(n))));
  }
  const ready = FILES.filter((path) => path.startsWith("config") && read(path).base_model && !/_small/.test(path));
  expect(ready).toHaveLength(7);

  for (const path of ready) {
    const small = read(path.replace(".yaml", "_small.yaml"));
    const run = await api.run({
      ...small,
      base_model: "builtin/tiny",
      ...(small.teacher && { teacher: "builtin/tiny", teacher_prompt: "Be brief." }),
      generation: small.generation && { ...small.generation, max_tokens: 4 },
      max_steps: 1,
    });
    expect(run, path).toMatchObject({ kind: read(path).kind, status: "succeeded", result: { steps: 1 } });
    if (run.kind !== "grpo") continue;
    const rewards = (await api.list(run.id, "samples")).map(({ reward }) => reward);
    expect(rewards, path).toEqual(Array(small.batch_size * small.group_size).fill(expect.any(Number)));
  }
});
