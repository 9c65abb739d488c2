import { jsonl } from "./chats.ts";

export const SLOTS = 4;

/** The last ten repeat the first ten. For a model that adds "!", every third target is wrong. */
export const TOPICS = jsonl(
  Array.from({ length: 40 }, (_, n) => ({ topic: `t${n % 30}`, target: n % 3 === 0 ? "?" : `t${n % 30}!` })),
);

export const SHARDED_EVAL = {
  kind: "eval",
  model: "teacher",
  dataset: "topics",
  columns: { input: "topic", target: "target" },
  scorers: ["exact"],
  repeats: 2,
  concurrency: SLOTS,
  cache: false,
};

/** Calls before and after a step that sees the whole set. */
export const SHARDED_PIPELINE = {
  kind: "pipeline",
  source: { dataset: "topics" },
  steps: [
    { type: "generate", model: "teacher", prompt: "Q {{ topic }}", as: "question" },
    { type: "deduplicate", columns: ["question"] },
    { type: "generate", model: "teacher", prompt: "A {{ question }}", as: "answer" },
  ],
  output: "qa",
  concurrency: SLOTS,
};

/** All that a user can see of a run's work, but for how long it took. */
export async function traceOf(api, { id, status, error, result, warnings, progress }) {
  const samples = await api.list(id, "samples");
  const usage = (await api.get(`/v1/usage?run_id=${id}`)).data;
  const trace = JSON.stringify({ status, error, result, warnings, progress, samples, usage });
  return JSON.parse(trace, (key, value) => (key.endsWith("_ms") ? undefined : value));
}
