import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PETS_CSV, PETS_SFT } from "../../support/pets.ts";
import { scratchFolder } from "../../support/scratch-folder.ts";
import { serve } from "../../support/service.ts";
import { CHATML, toyTokenizerJson } from "../../support/toy-model.ts";

const DISTILL = {
  ...PETS_SFT,
  kind: "distill",
  columns: { input: "animal" },
  batch_size: 4,
  group_size: 8,
  generation: { max_tokens: 3 },
  test_size: 8,
};

test("a student nears its teacher on held-out rows, directly and through the Tinker client", async () => {
  const cluster = await serve();
  const api = await serve({ overrides: [`providers.cluster={type: tinker, base_url: "${cluster.url}"}`] });
  await api.upload("pets", PETS_CSV);
  for (const backend of ["local", "cluster"]) {
    const teacher = (await api.run({ ...PETS_SFT, backend, epochs: 5 })).result.model;
    const { id, error, result } = await api.run({ ...DISTILL, backend, teacher, epochs: 4, eval_every: 100 });
    expect(error).toBeNull();
    expect(result.test_teacher_kl).toBeLessThan(0.6 * result.initial_test_teacher_kl);
    const metrics = await api.list(id, "metrics");
    expect(metrics.at(-1).teacher_kl).toBeLessThan(0.6 * metrics[0].teacher_kl);
  }
});

test("the teacher reads its system prompt and the student does not, and their tokens line up", async () => {
  const api = await serve({
    overrides: ["models.twin={model: builtin/tiny}", "models.persona={model: builtin/tiny, system_prompt: Bark.}"],
  });
  await api.upload("pets", PETS_CSV);
  const firstStep = async (spec) => {
    const run = await api.run({ ...DISTILL, max_steps: 1, ...spec });
    const [metrics] = await api.list(run.id, "metrics");
    return { ...run, metrics, chats: (await api.list(run.id, "samples")).map(({ messages }) => messages) };
  };
  const twin = await firstStep({ teacher: "twin" });
  const persona = await firstStep({ teacher: "persona" });
  const inline = await firstStep({ teacher_prompt: "Bark." });

  expect(twin.metrics.teacher_kl).toBeCloseTo(0, 4);
  expect(persona.metrics.teacher_kl).toBeGreaterThan(0.01);
  expect(persona.chats).toEqual(twin.chats);
  expect(persona.spec.teacher_prompt).toBe("Bark.");
  expect(inline.result).toEqual({ ...persona.result, model: "e003-final" });

  const crowded = await firstStep({
    teacher_prompt: "x".repeat(await roomForPrompt(api, 2)),
    test_size: 0,
    group_size: 1,
  });
  expect(crowded.metrics.teacher_unread_tokens).toBe(crowded.metrics["env/all/total_ac_tokens"] - 4 * 2);
  expect(crowded.warnings).toEqual([expect.stringContaining("did not fit in the teacher's context")]);
});

/** The length of a teacher's prompt that leaves builtin/tiny room to score only so many tokens of a reply. */
async function roomForPrompt(api, tokens) {
  const messages = [
    { role: "system", content: "x" },
    { role: "user", content: "cat" },
  ];
  const { body } = await api.post("/v1/render", { model: "builtin/tiny", messages });
  return 4096 - body.prompt_tokens.length - tokens;
}

test("a teacher that cannot teach is refused at submission, and one in another format is warned of", async () => {
  const folder = join(scratchFolder(), "foreign");
  mkdirSync(folder);
  const shape = { hidden_size: 16, intermediate_size: 16, num_attention_heads: 2, num_hidden_layers: 1 };
  const files = {
    "config.json": { model_type: "llama", vocab_size: 265, max_position_embeddings: 64, ...shape },
    "tokenizer.json": toyTokenizerJson,
    "tokenizer_config.json": { eos_token: "<|im_end|>", chat_template: CHATML },
  };
  for (const [name, json] of Object.entries(files)) writeFileSync(join(folder, name), JSON.stringify(json));
  const api = await serve({
    overrides: [
      `models.foreign={model: ${JSON.stringify(folder)}}`,
      "models.twin={model: builtin/tiny}",
      `providers.chat={type: openai, base_url: "${(await serve()).url}/v1"}`,
    ],
  });
  await api.upload("pets", PETS_CSV);
  for (const [spec, detail] of [
    [{ teacher: "foreign" }, /^teacher: foreign has another vocabulary than builtin\/tiny: token \d+ is/],
    [{ teacher: "chat:big" }, /^teacher: "chat" offers chat:big only for chat/],
    [{ teacher: "twn" }, /Did you mean "twin"/],
    [{}, /^teacher: a student learns nothing from itself/],
    [{ teacher_prompt: "x".repeat(5000) }, /^teacher_prompt: it takes \d+ tokens/],
    [{ teacher: "twin", rewards: ["exact"] }, /^rewards: unknown key/],
  ]) {
    expect(await api.post("/v1/runs", { ...DISTILL, ...spec })).toMatchObject({
      status: 422,
      body: { detail: expect.stringMatching(detail) },
    });
  }
  const { body } = await api.post("/v1/runs", { ...DISTILL, teacher: "twin", renderer: "role_colon", max_steps: 1 });
  expect(body.warnings).toEqual([expect.stringMatching(/renderer is role_colon and the teacher's is chat_template/)]);
});
