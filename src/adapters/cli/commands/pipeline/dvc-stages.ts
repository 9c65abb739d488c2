import { posix } from "node:path";
import type { PipelineStatus } from "../../../../domain/data/pipelines/staleness.ts";
import type { DvcStage } from "./dvc-file.ts";

interface Layout {
  /** How a shell starts this program, and the options that it needs to find its data. */
  readonly command: string;
  readonly flags: readonly string[];
  /** For the exported datasets. */
  readonly folder: string;
  readonly configFile: string;
}

/** By name. DVC sees only files, so every dataset that a stage reads or writes is exported to one. */
export function dvcStages(pipelines: readonly PipelineStatus[], layout: Layout): Map<string, DvcStage> {
  const fileOf = (dataset: string): string => posix.join(layout.folder, `${dataset}.jsonl`);
  const cmd = (...words: string[]): string => [layout.command, ...[...words, ...layout.flags].map(quoted)].join(" ");
  // `persist` turns off DVC's run cache, which would restore an old file and leave the stored dataset as it was.
  const outs = (dataset: string): DvcStage["outs"] => [{ [fileOf(dataset)]: { persist: true } }];

  const stages = new Map<string, DvcStage>();
  for (const { name, output, depends_on } of pipelines) {
    if (name === null || output === null || depends_on === null) continue;
    const { files, models, dataset } = depends_on;
    // An exact version never changes.
    const source = dataset === null || dataset.includes("@") || dataset === output ? undefined : dataset;
    if (source && !pipelines.some((other) => other.output === source)) {
      const stage = { cmd: cmd("data", "export", source, fileOf(source)), outs: outs(source) };
      stages.set(`export-${source}`, { ...stage, always_changed: true });
    }
    // To DVC, a dot in a key is a level of nesting.
    const keys = new Set(models.map((model) => (model.includes(".") ? "models" : `models.${model}`)));
    stages.set(name, {
      cmd: cmd("pipeline", "run", name, "--export", fileOf(output)),
      deps: source ? [...files, fileOf(source)] : files,
      params: keys.size > 0 ? [{ [layout.configFile]: [...keys] }] : undefined,
      outs: outs(output),
    });
  }
  return stages;
}

function quoted(word: string): string {
  return /^[\w./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
