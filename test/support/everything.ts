import { expect } from "vitest";
import { PETS_CSV, PETS_EVAL, PETS_SFT } from "./pets.ts";

/** One of each thing that a service stores. With PostgreSQL, collections would need a Chroma server. */
export async function fillWithEverything(api, { collections = true } = {}) {
  await api.upload("pets", PETS_CSV);
  await api.run({ ...PETS_SFT, max_steps: 1 });
  const { kind, model, ...task } = { ...PETS_EVAL, limit: 2, generation: { max_tokens: 1 } };
  await api.post("/v1/leaderboards", { models: ["e001-final"], evals: [{ name: "pets", ...task }] });
  await api.finished("v001");
  const rows = [{ text: "é\u0000😀" }, { text: "\ud800" }];
  await api.run({
    kind: "pipeline",
    source: { rows },
    steps: [{ type: "deduplicate", columns: ["text"] }],
    output: "odd",
  });
  const chat = { model: "builtin/tiny", input: rows[0].text, max_output_tokens: 1, metadata: { odd: rows[1].text } };
  expect((await api.post("/v1/responses", { ...chat, store: true })).status).toBe(200);
  if (!collections) return;
  await api.post("/v1/collections", { name: "notes", embedder: "builtin/hash" });
  await api.post("/v1/collections/notes/documents", {
    documents: ["cats meow", { text: "dogs bark", metadata: { n: 1 } }],
  });
}

/** What it answers about them. */
export async function whatIsStored(api, { collections = true } = {}) {
  const paths = [
    ...["datasets", "datasets/pets/rows", "datasets/odd/rows", "leaderboards/b001", "usage?run_id=v001", "chats"],
    ...["e001", "e001/metrics", "e001/checkpoints", "v001/samples", "p001/samples"].map((path) => `runs/${path}`),
    ...(collections ? ["collections/notes", "collections/notes/documents"] : []),
  ];
  const chat = { model: "e001-final", messages: [{ role: "user", content: "cat" }], max_tokens: 4, temperature: 0 };
  const answers = [
    ...(await Promise.all(paths.map((path) => api.call(`/v1/${path}`)))),
    ...(collections ? [await api.post("/v1/collections/notes/query", { text: "dogs" })] : []),
    await api.post("/v1/chat/completions", chat),
  ];
  expect(answers.filter(({ status }) => status !== 200)).toEqual([]);
  return answers.map(({ body }) => body.choices ?? body);
}
