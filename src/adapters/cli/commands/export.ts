import { existsSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { type Command, Option } from "commander";
import { TunesmithError } from "../../../domain/errors.ts";
import {
  exportFormatSchema,
  type ModelExport,
  type ModelFile,
  weightTypeSchema,
} from "../../../domain/models/export.ts";
import { runOfTunedModel } from "../../../domain/tuning/trial.ts";
import type { CliContext } from "../context.ts";
import { asWriteError, MIN_BYTES_FOR_PROGRESS } from "../local-files.ts";
import { progressView, type TerminalProgress } from "../progress.ts";

export function addModelExportCommand(program: Command, context: CliContext): void {
  program
    .command("export")
    .description("write a model to a new folder, for PEFT, transformers, llama.cpp or ONNX Runtime")
    .argument("<model>", "a checkpoint, such as e001-final, or a tuned model, such as t001-best")
    .argument("[folder]", "(default: named after the model and the format)")
    .addOption(
      new Option("--format <format>", "the adapter alone, or merged into the base model; a classifier is always ONNX")
        .choices(exportFormatSchema.options)
        .default("adapter"),
    )
    .addOption(
      new Option("--dtype <dtype>", "the data type of the weights")
        .choices(weightTypeSchema.options)
        .default("float32"),
    )
    .action((model: string, named: string | undefined, options: Omit<ModelExport, "model">) => {
      // A tuned model may not be an adapter, so its folder is not named after the default format.
      const suffix = runOfTunedModel(model) && options.format === "adapter" ? "" : `-${options.format}`;
      const folder = named ?? (/[\w.-]*$/.exec(model)?.[0] || "model") + suffix;
      rejectExistingFolder(folder);
      return context.connect(async ({ client, output, terminal }) => {
        const download = client.exportModel({ model, ...options }, terminal.interrupted);
        const files = await saveFolder(folder, download, progressView(terminal));
        output.result({ model, ...options, folder, files }, `Wrote ${folder}`);
      });
    });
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
