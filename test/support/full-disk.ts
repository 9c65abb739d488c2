import { createHash } from "node:crypto";
import { collect, paged } from "../../src/domain/page.ts";
import { PETS_CSV, PETS_SFT } from "./pets.ts";
import { teacher } from "./teacher.ts";

/** A run of each kind that a full disk is tried on, with the data and the provider that they need. */
export async function diskTrials({ epochs, rows, replyChars }: Record<string, number>) {
  const { overrides } = await teacher(({ prompt }) => `${prompt} `.padEnd(replyChars, "z"));
  const topics = Array.from({ length: rows }, (_, n) => `t${n},${n % 3 === 0 ? "absent" : `t${n}`}\n`);
  const ask = (prompt, as) => ({ type: "generate", model: "teacher", prompt, as });
  const specs = {
    sft: { ...PETS_SFT, epochs, save_every: 3 },
    eval: {
      kind: "eval",
      model: "teacher",
      dataset: "topics",
      columns: { input: "topic", target: "word" },
      scorers: ["contains"],
      concurrency: 4,
    },
    pipeline: {
      kind: "pipeline",
      source: { dataset: "topics" },
      steps: [ask("Q {{ topic }}", "question"), ask("A {{ topic }}", "answer")],
      output: "qa",
      concurrency: 4,
    },
  };
  async function upload(api) {
    await api.upload("pets", PETS_CSV);
    await api.upload("topics", `topic,word\n${topics.join("")}`);
  }
  return { overrides, specs, upload };
}

/** All of a run that an interruption must not change. Times and money may differ. */
export async function outcomeOf(api, id: string, readArtifact: (key: string) => Buffer) {
  const { kind, status, result, warnings } = await api.get(`/v1/runs/${id}`);
  const all = (what) =>
    collect(paged(({ cursor }) => api.get(`/v1/runs/${id}/${what}?limit=1000${cursor ? `&cursor=${cursor}` : ""}`)));
  const untimed = ({ "time/total": _, ...metrics }) => metrics;
  if (kind === "pipeline") return { status, warnings, dataset: result.dataset, counts: result.counts };
  if (kind === "eval") {
    const samples = (await all("samples")).map(({ index, output, scores }) => ({ index, output, scores }));
    return { status, warnings, samples, scores: result.scores, counts: result.counts };
  }
  const lines = String(readArtifact(`runs/${id}/metrics.jsonl`))
    .trimEnd()
    .split("\n");
  return {
    status,
    warnings,
    metrics: (await all("metrics")).map(untimed),
    logged: lines.map((line) => untimed(JSON.parse(line))),
    weights: (await all("checkpoints")).map(({ sampler_path }) =>
      createHash("sha256")
        .update(readArtifact(`${sampler_path}/adapter_model.safetensors`))
        .digest("hex"),
    ),
  };
}
