import { existsSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { type Command, Option } from "commander";
import { TunesmithError } from "../../../domain/errors.ts";
import type { Comparison } from "../../../domain/evaluation/comparison/comparison.ts";
import { gate } from "../../../domain/evaluation/comparison/gate.ts";
import {
  dtypeSchema,
  exportFormatSchema,
  exportName,
  type ModelExport,
  type ModelFile,
} from "../../../domain/models/export.ts";
import type { Verification } from "../../../domain/serving/export/verification.ts";
import { formatCount } from "../../../domain/text/quantities.ts";
import { runOfTunedModel } from "../../../domain/tuning/trial.ts";
import { wholeNumber } from "../arguments.ts";
import type { CliContext, ServerConnection } from "../context.ts";
import { EXIT, ExitCodeError } from "../exit.ts";
import { asWriteError, MIN_BYTES_FOR_PROGRESS } from "../local-files.ts";
import { progressView, type TerminalProgress } from "../progress.ts";
import { followRun } from "../runs/follow.ts";
import { formatComparison } from "./compare.ts";

interface ExportOptions extends Omit<ModelExport, "model"> {
  readonly verify?: boolean;
  readonly limit?: number;
  readonly push?: string;
  readonly public?: boolean;
}

/** How many of the rows whose score changed are shown. */
const FLIPS = 10;

export function addModelExportCommand(program: Command, context: CliContext): void {
  program
    .command("export")
    .description("write a model to a new folder, for PEFT, transformers, llama.cpp, Ollama or ONNX Runtime")
    .argument("<model>", "a checkpoint, such as e001-final, or a tuned model, such as t001-best")
    .argument("[folder]", "(default: named after the model and the format)")
    .addOption(
      new Option(
        "--format <format>",
        "the adapter alone, merged into the base model, or as GGUF; a classifier is always ONNX",
      )
        .choices(exportFormatSchema.options)
        .default("adapter"),
    )
    .addOption(
      new Option("--dtype <dtype>", "the data type of the weights; q8_0 is only for GGUF")
        .choices(dtypeSchema.options)
        .default("float32"),
    )
    .option(
      "--verify",
      `compare the exported weights with the model on held-out rows; exit with ${EXIT.regressed} if a score fell`,
    )
    .addOption(
      new Option("--limit <rows>", "verify on a sample of this many rows")
        .argParser(wholeNumber)
        .implies({ verify: true }),
    )
    .option("--push <owner/name>", "upload the folder to this private repository on the Hugging Face Hub")
    .option("--public", "let --push create, or write to, a public repository")
    .action(async (model: string, named: string | undefined, options: ExportOptions) => {
      const { format, dtype, limit } = options;
      // A tuned model may not be an adapter, so its folder is not named after the default format.
      const suffix = runOfTunedModel(model) && format === "adapter" ? "" : `-${format}`;
      const folder = named ?? exportName(model) + suffix;
      rejectExistingFolder(folder);
      const push = await openPush(context, options);

      await context.connect(async (connection) => {
        const { client, output, terminal } = connection;
        const request = { model, format, dtype };
        // Planning comes first, so that a model with nothing to verify on is refused before a long export.
        const plan = options.verify && (await client.planVerification({ ...request, limit }, terminal.interrupted));
        const files = await saveFolder(
          folder,
          client.exportModel(request, terminal.interrupted),
          progressView(terminal),
        );
        if (plan || push) output.note(`Saved the files in ${folder}`);

        const verified = plan ? await verify(connection, plan) : undefined;
        const regressed = verified?.result.gate.verdict === "regressed";
        const pushed = regressed ? undefined : await push?.(folder, files, `Export ${exportName(model)} as ${format}`);
        const text = [
          `Wrote ${folder}`,
          verified?.text,
          pushed && `Pushed to ${pushed.url}, which is ${pushed.private ? "private" : "public"}`,
          push && regressed && "Nothing was pushed.",
        ];
        output.result(
          { ...request, folder, files, verification: verified?.result, pushed },
          text.filter(Boolean).join("\n\n"),
        );
        if (regressed) throw new ExitCodeError(EXIT.regressed);
      });
    });
}

/** Runs the two evals in turn, so that only one copy of the model is at work, and compares them. */
async function verify(connection: ServerConnection, { baseline, candidate }: Verification) {
  const { client, output, terminal } = connection;
  async function evaluate(spec: Verification["baseline"], what: string): Promise<string> {
    terminal.interrupted.throwIfAborted();
    const started = await client.startRun(spec);
    output.note(`Started ${started.id}, which scores ${what}`);
    return (await followRun(connection, started)).id;
  }
  const pair = {
    baseline: await evaluate(baseline, baseline.model),
    candidate: await evaluate(candidate, "the export"),
  };
  const comparison = await client.compare(pair, terminal.interrupted);
  const flips = (await client.flips(pair, { limit: FLIPS }, terminal.interrupted)).data;
  const checked = gate(comparison, { alpha: 0.05, tolerance: 0 });
  for (const warning of comparison.warnings) output.warn(warning);
  const tables = formatComparison({ ...comparison, spec_differences: [] }, flips, checked);
  return { result: { ...comparison, flips, gate: checked }, text: `${describeChanges(comparison)}\n\n${tables}` };
}

function describeChanges({ changed_replies, shared_rows, baseline, candidate }: Comparison): string {
  const counts = `${formatCount(changed_replies)} of ${formatCount(shared_rows)} replies`;
  const sides = `The baseline is ${baseline.model} (${baseline.id}), and the candidate is the export (${candidate.id}).`;
  return `The export changed ${counts} on ${baseline.dataset}.\n${sides}`;
}

/** Checks the repository's name and that there is a token, and returns a function that uploads a folder. */
async function openPush(context: CliContext, { push: repo, public: isPublic = false }: ExportOptions) {
  if (repo === undefined) {
    if (!isPublic) return undefined;
    throw new TunesmithError("invalid_request", "--public is for --push. Add --push OWNER/NAME, or leave it out.");
  }
  const { terminal } = context;
  const { loadConfig } = await import("../../../app/config/load-config.ts");
  const { openHubUpload } = await import("../../../app/composition/hub-upload.ts");
  const config = loadConfig({ file: context.options.config, env: terminal.env });
  const upload = await openHubUpload({ repo, isPublic, signal: terminal.interrupted }, config);
  return (folder: string, files: readonly string[], summary: string) => {
    const view = progressView(terminal);
    return upload
      .commit(folder, files, summary, ({ file, bytes, totalBytes }) =>
        view.show({ stage: "uploading", done: bytes, total: totalBytes, detail: file }),
      )
      .finally(view.stop);
  };
}

function rejectExistingFolder(folder: string): void {
  if (existsSync(folder)) throw new TunesmithError("conflict", `${folder} already exists. Name a new folder.`);
}

/** Saves the files so that the folder appears complete or not at all. Resolves to the files' names. */
async function saveFolder(folder: string, files: AsyncIterable<ModelFile>, view: TerminalProgress): Promise<string[]> {
  const draft = `${resolve(folder)}.${process.pid}.part`;
  const names: string[] = [];
  try {
    view.show({ stage: "loading", done: 0, total: 0 });
    for await (const file of files) {
      const path = join(draft, file.name);
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, withProgress(file, view), { flush: true });
      names.push(file.name);
    }
    rejectExistingFolder(folder);
    await rename(draft, folder);
    return names;
  } catch (cause) {
    if (existsSync(draft)) await rm(draft, { recursive: true });
    throw asWriteError(folder, cause);
  } finally {
    view.stop();
  }
}

async function* withProgress({ name, size, bytes }: ModelFile, view: TerminalProgress): AsyncGenerator<Uint8Array> {
  let done = 0;
  for await (const chunk of bytes) {
    yield chunk;
    done += chunk.length;
    if (size >= MIN_BYTES_FOR_PROGRESS) view.show({ stage: "downloading", done, total: size, detail: name });
  }
}
