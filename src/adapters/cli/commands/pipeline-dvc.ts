import { existsSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { basename, join, posix, relative } from "node:path";
import { Readable } from "node:stream";
import type { Command } from "commander";
import { isMap, parseDocument, YAMLMap } from "yaml";
import { type PipelineStatus, summarise } from "../../../domain/data/pipelines/staleness.ts";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import { decodeText } from "../../../domain/text/decode.ts";
import type { CliContext } from "../context.ts";
import { saveAtomically } from "../local-files.ts";

export function addPipelineDvcCommand(pipeline: Command, context: CliContext): void {
  pipeline
    .command("dvc")
    .description("write a stage for each of the project's pipelines to dvc.yaml, beside any of your own")
    .option("--folder <folder>", "where the stages export their datasets, within the project", "exports")
    .option("--command <command>", "how the stages start this program", "tunesmith")
    .action(({ folder, command }: { folder: string; command: string }, typed: Command) =>
      context.connect(async ({ client, output }) => {
        const pipelines = (await client.pipelineStatus()).filter(({ file }) => file !== null);
        if (pipelines.length === 0) throw new TunesmithError("not_found", "The project has no files in pipelines/.");
        const broken = pipelines.find(({ depends_on }) => depends_on === null);
        if (broken) {
          const message = `dvc.yaml was left as it is, since ${broken.name} cannot run: ${summarise(broken.reasons)}`;
          throw new TunesmithError("invalid_spec", message);
        }

        // DVC runs a stage in the folder of dvc.yaml.
        const { projectDir } = context;
        const { server, config, dataDir } = typed.optsWithGlobals<Record<string, string | undefined>>();
        const flags = [
          ...(server ? ["--server", server] : []),
          ...(config ? ["--config", basename(config)] : []),
          ...(dataDir ? ["--data-dir", relative(projectDir, dataDir) || "."] : []),
        ];
        const configFile = basename(config ?? "tunesmith.yaml");
        const stages = dvcStages(pipelines, { command, flags, folder, configFile });
        const file = join(projectDir, "dvc.yaml");
        await saveAtomically(file, Readable.from([withStages(await readIfExists(file), stages)]));
        await mkdir(join(projectDir, folder), { recursive: true });
        const names = [...stages.keys()];
        output.result({ file, stages: names }, `Wrote ${names.join(", ")} to ${relative(".", file)}. Run: dvc repro`);
      }),
    );
}

async function readIfExists(file: string): Promise<string> {
  try {
    return existsSync(file) ? decodeText(await readFile(file)) : "";
  } catch (cause) {
    throw new TunesmithError("invalid_request", `Cannot read ${file}: ${messageOf(cause)}`, { cause });
  }
}

interface DvcStageOptions {
  /** The shell command that starts tunesmith. `flags` holds the options that it needs to find its data. */
  readonly command: string;
  readonly flags: readonly string[];
  /** The folder that datasets are exported to. */
  readonly folder: string;
  readonly configFile: string;
}

/**
 * Builds the DVC stages, keyed by name. DVC tracks only files, so each dataset that a stage uses is exported to one.
 */
function dvcStages(pipelines: readonly PipelineStatus[], options: DvcStageOptions): Map<string, DvcStage> {
  const fileOf = (dataset: string): string => posix.join(options.folder, `${dataset}.jsonl`);
  const cmd = (...words: string[]): string =>
    [options.command, ...[...words, ...options.flags].map(shellQuote)].join(" ");
  // `persist` turns off DVC's run cache, which would restore an old file and leave the stored dataset as it was.
  const outs = (dataset: string): DvcStage["outs"] => [{ [fileOf(dataset)]: { persist: true } }];

  const stages = new Map<string, DvcStage>();
  for (const { name, output, depends_on } of pipelines) {
    if (name === null || output === null || depends_on === null) continue;
    const { files, models, dataset } = depends_on;
    // A source that is pinned to an exact version never changes, so it is not a dependency.
    const source = dataset === null || dataset.includes("@") || dataset === output ? undefined : dataset;
    if (source && !pipelines.some((other) => other.output === source)) {
      const stage = { cmd: cmd("data", "export", source, fileOf(source)), outs: outs(source) };
      stages.set(`export-${source}`, { ...stage, always_changed: true });
    }
    // DVC reads a dot in a key as nesting, so a model with a dot in its name is tracked through all of `models`.
    const keys = new Set(models.map((model) => (model.includes(".") ? "models" : `models.${model}`)));
    stages.set(name, {
      cmd: cmd("pipeline", "run", name, "--export", fileOf(output)),
      deps: source ? [...files, fileOf(source)] : files,
      params: keys.size > 0 ? [{ [options.configFile]: [...keys] }] : undefined,
      outs: outs(output),
    });
  }
  return stages;
}

function shellQuote(word: string): string {
  return /^[\w./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

interface DvcStage {
  readonly desc?: string;
  readonly cmd: string;
  readonly deps?: readonly string[];
  readonly params?: readonly Record<string, readonly string[]>[];
  readonly outs: readonly Record<string, { persist?: true; cache?: false }>[];
  readonly always_changed?: true;
}

/** Marks the stages that this command wrote. It goes in a stage's `meta`, which DVC ignores. */
const WRITER = "tunesmith pipeline dvc";

/** Replaces the stages that this command wrote earlier in a dvc.yaml. The user's stages and comments are kept. */
export function withStages(text: string, stages: ReadonlyMap<string, DvcStage>): string {
  const document = parseDocument(text);
  const [error] = document.errors;
  if (error) throw dvcFileError(`it is not valid YAML. ${error.message.trimEnd()}`);
  if (document.contents !== null && !isMap(document.contents))
    throw dvcFileError("it must hold keys, such as `stages`.");
  const all = document.get("stages") ?? new YAMLMap();
  if (!isMap(all)) throw dvcFileError("`stages` must hold stages by name.");
  const isOurs = (name: unknown): boolean => all.getIn([name, "meta", "written_by"]) === WRITER;

  all.items = all.items.filter(({ key }) => stages.has(String(key)) || !isOurs(key));
  for (const [name, stage] of stages) {
    if (all.has(name) && !isOurs(name)) throw dvcFileError(`it has a stage "${name}" of your own. Rename that stage.`);
    all.set(name, document.createNode({ ...stage, meta: { written_by: WRITER } }));
  }
  all.flow = false;
  document.set("stages", all);
  return document.toString({ lineWidth: 0 });
}

function dvcFileError(reason: string): TunesmithError {
  return new TunesmithError("invalid_request", `dvc.yaml was left as it is: ${reason}`);
}
