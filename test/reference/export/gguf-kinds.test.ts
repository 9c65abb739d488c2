import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { project } from "../../adapters/cli/run-cli.ts";
import { PETS_CSV, PETS_DPO, PETS_SFT, PREFERENCES_CSV } from "../../support/pets.ts";
import { serve } from "../../support/service.ts";
import { llamaPrograms, withLlamaServer } from "../support/llama-cpp.ts";

beforeEach(async ({ skip }) => skip(!(await llamaPrograms()), "llama.cpp is installed with micromamba"));

const HELD_OUT = { test_size: 8, split_by: "row" };
const NUMBERED = `animal,sound\n${Array.from({ length: 120 }, (_, i) => (i % 2 ? `cat ${i},meow` : `dog ${i},woof`)).join("\n")}`;
const { base_model, columns } = PETS_SFT;

/** For each way to train: the spec, and the options that the model's card gives llama.cpp. */
const RUNS = {
  "a full fine-tune": [{ ...PETS_SFT, ...HELD_OUT, method: "full", epochs: 20 }],
  role_colon: [{ ...PETS_SFT, ...HELD_OUT, renderer: "role_colon", epochs: 40 }, ["--reverse-prompt", "\\n\\nUser:"]],
  DPO: [{ ...PETS_DPO, ...HELD_OUT, base_model: "e001-final", learning_rate: 1e-5, max_steps: 1 }],
  GRPO: [
    {
      ...PETS_SFT,
      ...HELD_OUT,
      kind: "grpo",
      base_model: "e001-final",
      learning_rate: 1e-5,
      max_steps: 1,
      group_size: 2,
      rewards: ["exact"],
      generation: { max_tokens: 8 },
    },
  ],
  "a tune run's lora": [{ kind: "tune", dataset: "numbered", columns, base_model, candidates: ["lora"], minutes: 1 }],
};

test.for(Object.keys(RUNS))("llama.cpp gives the replies that --verify scored, after %s", async (name) => {
  const [spec, options = []] = RUNS[name];
  const [api, cli] = [await serve(), project()];
  for (const upload of Object.entries({ pets: PETS_CSV, preferences: PREFERENCES_CSV, numbered: NUMBERED }))
    await api.upload(...upload);
  if (spec.base_model === "e001-final") await api.run({ ...PETS_SFT, epochs: 20 });
  const run = await api.run(spec);
  expect(run.error).toBeFalsy();

  const flags = ["--format", "gguf", "--dtype", "f16", "--limit", "8", "--server", api.url];
  const { folder, files, verification, error } = await cli.json("export", run.result.model, cli.path("out"), ...flags);
  expect(error).toBeUndefined();
  const samples = await api.list(verification.candidate.id, "samples");
  expect(samples).toHaveLength(8);
  await withLlamaServer(join(folder, files.at(-1)), options, async (post) => {
    for (const { input: messages, output } of samples) {
      const [{ message, finish_reason }] = (await post("/v1/chat/completions", { messages, max_tokens: 64 })).choices;
      // A reply in role_colon starts with a space, which the renderer removes.
      expect([message.content.trimStart(), finish_reason]).toEqual([output, "stop"]);
    }
  });
});
