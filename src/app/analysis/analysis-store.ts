import { inject, injectable } from "inversify";
import type {
  EarlierResult,
  OperationResult,
  ReadableFolder,
  WritableFolder,
} from "../../domain/analysis/ops/operation.ts";
import type { StoredOperation } from "../../domain/analysis/report.ts";
import { hasCode, orUndefined, TunesmithError } from "../../domain/errors.ts";
import { paged } from "../../domain/page.ts";
import { didYouMean } from "../../domain/text/nearest.ts";
import { invalidSpec } from "../../domain/validation.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { RunStore } from "../../ports/run-store.ts";
import type { TensorFiles } from "../../ports/tensor-files.ts";
import type { RunContext } from "../runs/run-context.ts";
import { TOKENS } from "../tokens.ts";

const RESULT = "result.json";
const FILES = "files/";
const TENSORS = "tensors.safetensors";

/**
 * Stores the output of each operation of an analysis run, such as a logit lens, and opens the input folders that the
 * config names. Each attempt writes its own folder, and the database records which one finished, so a stale worker's
 * writes are ignored.
 */
@injectable()
export class AnalysisStore {
  constructor(
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
    @inject(TOKENS.runStore) private readonly runs: RunStore,
    @inject(TOKENS.tensorFiles) private readonly tensorFiles: TensorFiles,
    @inject(TOKENS.folders) private readonly folders: ReadonlyMap<string, Pick<ArtifactStore, "read">>,
  ) {}

  /** Saves an operation's result. result.json is written after the tensors, so its presence means they are complete. */
  async save(
    run: RunContext,
    operation: { index: number; name: string; type: string },
    result: OperationResult,
  ): Promise<void> {
    const { index, name, type } = operation;
    const { summary, data = null, tensors = {}, files = [], figures } = result;
    const shapes = Object.fromEntries(Object.entries(tensors).map(([key, { dims }]) => [key, dims]));
    const folder = this.attemptFolder(run.id, name, run.fileAttempt);
    await folder.writeTensors(TENSORS, tensors);
    await folder.write(RESULT, JSON.stringify({ name, type, summary, data, tensors: shapes, files, figures }));
    await run.addSample({ index, operation: name, attempt: run.fileAttempt });
  }

  /** Returns an operation's stored result, or undefined if the operation has not finished. */
  async find(run: string, name: string): Promise<StoredOperation | undefined> {
    const folder = this.attemptFolder(run, name, await this.finishingAttempt(run, name));
    const bytes = await orUndefined(folder.read(RESULT), "not_found");
    return bytes && JSON.parse(new TextDecoder().decode(bytes));
  }

  async get(run: string, name: string): Promise<StoredOperation> {
    const stored = await this.find(run, name);
    if (stored) return stored;
    throw new TunesmithError("not_found", `${run} has not finished ${name}. Wait for that run, or resume it.`);
  }

  async load(run: string, name: string): Promise<EarlierResult> {
    const { summary, data } = await this.get(run, name);
    const attempt = await this.finishingAttempt(run, name);
    const tensors = await this.attemptFolder(run, name, attempt).readTensors(TENSORS);
    return { summary, data, tensors, folder: this.attemptFolder(run, name, attempt, FILES) };
  }

  async filesOf(run: string, name: string): Promise<ReadableFolder> {
    return this.attemptFolder(run, name, await this.finishingAttempt(run, name), FILES);
  }

  /** Opens the folder that a running operation writes its files to. */
  workFolder({ id, fileAttempt }: RunContext, name: string): WritableFolder {
    return this.attemptFolder(id, name, fileAttempt, FILES);
  }

  configured(name: string): ReadableFolder {
    const folder = this.folders.get(name);
    if (!folder) {
      const advice = didYouMean(name, [...this.folders.keys()]) || " Give its path under `folders` in the config.";
      throw invalidSpec(`there is no folder "${name}".${advice}`);
    }
    const read = (file: string): Promise<Uint8Array> =>
      folder.read(file).catch((cause: unknown) => {
        if (!hasCode(cause, "not_found")) throw cause;
        throw new TunesmithError("not_found", `the folder "${name}" has no ${file}. Check \`folders.${name}\`.`, {
          cause,
        });
      });
    return { read, readTensors: async (file) => this.tensorFiles.decode(await read(file), `${name}/${file}`) };
  }

  /** Returns the attempt that finished an operation. If none has, it returns the first attempt. */
  private async finishingAttempt(run: string, name: string): Promise<number> {
    for await (const { operation, attempt } of paged((page) => this.runs.samples(run, page))) {
      if (operation === name) return Number(attempt);
    }
    return 1;
  }

  /** Opens an attempt's folder. A file missing from it is read from the latest earlier attempt that has the file. */
  private attemptFolder(run: string, name: string, attempt: number, prefix = ""): WritableFolder {
    const { artifacts, tensorFiles } = this;
    const keyOf = (file: string, by = attempt): string =>
      `runs/${run}/analysis/${name}/${by > 1 ? `attempt-${by}/` : ""}${prefix}${file}`;
    const read = (file: string, by = attempt): Promise<Uint8Array> =>
      artifacts.read(keyOf(file, by)).catch((error: unknown) => {
        if (by > 1 && hasCode(error, "not_found")) return read(file, by - 1);
        throw error;
      });
    return {
      read: (file) => read(file),
      write: (file, content) => artifacts.write(keyOf(file), content),
      readTensors: async (file) => tensorFiles.decode(await read(file), keyOf(file)),
      writeTensors: (file, tensors) => artifacts.write(keyOf(file), tensorFiles.encode(tensors)),
    };
  }
}
