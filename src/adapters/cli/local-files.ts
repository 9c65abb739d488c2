import { statSync } from "node:fs";
import { type FileHandle, mkdir, open, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { Readable } from "node:stream";
import { type Dataset, pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { messageOf, orUndefined, TunesmithError } from "../../domain/errors.ts";
import type { ServerConnection } from "./context.ts";
import { DocumentFolder, isFolder } from "./document-folder.ts";
import { progressView } from "./progress.ts";

/** Transfers smaller than this finish too quickly to need a progress bar. */
export const MIN_BYTES_FOR_PROGRESS = 5e6;

/** Opens a file that the user named, with a clear error if it cannot be read. The caller closes the handle. */
async function openFile(path: string): Promise<FileHandle> {
  const file = await open(path).catch((cause: NodeJS.ErrnoException) => {
    const reason = cause.code === "ENOENT" ? "there is no such file" : messageOf(cause);
    throw new TunesmithError("invalid_request", `Cannot read ${path}: ${reason}.`, { cause });
  });
  if (!(await file.stat()).isDirectory()) return file;
  await file.close();
  throw new TunesmithError("invalid_request", `${path} is a folder. Name a file in it.`);
}

export async function readLocalFile(path: string): Promise<Buffer> {
  const file = await openFile(path);
  return file.readFile().finally(() => file.close());
}

/** Uploads a file of rows, or a folder of documents with a row for each. */
export async function uploadFile(
  connection: ServerConnection,
  path: string,
  options: { name?: string; format?: string } = {},
): Promise<Dataset> {
  if (isFolder(path)) return uploadFolder(connection, path, options);
  const { client, output, terminal, fileOptions } = connection;
  const { name = datasetNameOf(path), format } = options;
  const file = await openFile(path);
  const view = progressView(terminal);

  async function* chunks(): AsyncGenerator<Buffer> {
    const { size: total } = await file.stat();
    let done = 0;
    for await (const chunk of file.createReadStream({ autoClose: false })) {
      yield chunk;
      done += chunk.length;
      if (total >= MIN_BYTES_FOR_PROGRESS) view.show({ stage: "uploading", done, total });
    }
  }

  const content = Readable.from(chunks(), { objectMode: false });
  try {
    const dataset = await client.addDataset({ ...fileOptions, name, format, content, signal: terminal.interrupted });
    view.stop();
    for (const warning of dataset.warnings) output.warn(`${path}: ${warning}`);
    return dataset;
  } catch (error) {
    if (!(error instanceof TunesmithError) || error.code !== "invalid_data") throw error;
    throw new TunesmithError(error.code, `${path}: ${error.message}`, { faults: error.faults });
  } finally {
    content.destroy();
    view.stop();
    await file.close();
  }
}

async function uploadFolder(
  { client, output, terminal, fileOptions }: ServerConnection,
  path: string,
  { name = datasetNameOf(resolve(path)), format = "text" }: { name?: string; format?: string },
): Promise<Dataset> {
  if (!["text", "markdown"].includes(format)) {
    throw new TunesmithError(
      "invalid_request",
      `${path} is a folder, which is read as documents. For ${format}, name a file.`,
    );
  }
  const folder = await DocumentFolder.open(path, fileOptions.encoding, terminal.interrupted);
  for (const note of folder.notes()) output.note(note);
  const view = progressView(terminal);

  async function* lines(): AsyncGenerator<Buffer> {
    let [done, bytes] = [0, 0];
    for await (const line of folder.jsonLines()) {
      yield line;
      [done, bytes] = [done + 1, bytes + line.length];
      if (bytes >= MIN_BYTES_FOR_PROGRESS) view.show({ stage: "adding documents", done, total: folder.paths.length });
    }
  }

  const content = Readable.from(lines(), { objectMode: false });
  try {
    return await client.addDataset({ name, format: "jsonl", content, signal: terminal.interrupted });
  } catch (error) {
    // The service knows a document only as a line of the upload.
    const [prefix = "", line] = /^Line (\d+): /.exec(messageOf(error)) ?? [];
    const file = folder.paths[Number(line) - 1];
    if (!(error instanceof TunesmithError) || file === undefined) throw error;
    throw new TunesmithError(error.code, `${join(path, file)}: ${error.message.slice(prefix.length)}`);
  } finally {
    content.destroy();
    view.stop();
  }
}

/** Writes to a temporary file and renames it, so that a broken download leaves an existing file unchanged. */
export async function saveAtomically(file: string, bytes: AsyncIterable<Uint8Array>): Promise<void> {
  const draft = `${file}.${process.pid}.part`;
  try {
    await writeFile(draft, bytes);
    await rename(draft, file);
  } catch (cause) {
    await rm(draft, { force: true });
    throw asWriteError(file, cause);
  }
}

/** Explains a file system error from writing to `path`. Any other error is returned unchanged. */
export function asWriteError(path: string, cause: unknown): unknown {
  if (!(cause instanceof Error && "syscall" in cause)) return cause;
  return new TunesmithError("invalid_request", `Cannot write ${path}: ${messageOf(cause)}.`, { cause });
}

export async function saveCreatingFolder(file: string, bytes: AsyncIterable<Uint8Array>): Promise<void> {
  // A failure is ignored here, because the write below then fails with a clearer message.
  await mkdir(dirname(file), { recursive: true }).catch(() => {});
  await saveAtomically(file, bytes);
}

/** Derives a dataset name from a file name. For example, "My data (v2).csv" becomes "My-data-v2". */
function datasetNameOf(path: string): string {
  const words = basename(path)
    .replace(/\.[^.]*$/, "")
    .match(/[A-Za-z0-9][\w.-]*/g) ?? ["dataset"];
  return words.join("-").slice(0, 100);
}

/**
 * Returns the path if `dataset` names a local file rather than a stored dataset. Dataset names contain no slashes, so a
 * value with one counts as a path even if the file is missing.
 */
export function localFilePath(dataset: unknown, folder: string): string | undefined {
  if (typeof dataset !== "string") return undefined;
  const path = isAbsolute(dataset) ? dataset : join(folder, dataset);
  return /[\\/]/.test(dataset) || statSync(path, { throwIfNoEntry: false })?.isFile() ? path : undefined;
}

/** The dataset name for local files that are only inspected, so that checking a file never changes a real dataset. */
export const SCRATCH_DATASET = "scratch";

/** Whether an argument means a folder. A stored dataset wins over a folder of its name, unless that has a slash. */
export async function namesFolder({ client }: ServerConnection, argument: string): Promise<boolean> {
  if (!isFolder(argument)) return false;
  return /^\.|[\\/]/.test(argument) || !(await orUndefined(client.dataset(argument), "unknown_dataset"));
}

/** Turns an argument into a dataset reference, uploading it first if it names a local file or folder. */
export async function resolveDatasetArgument(
  connection: ServerConnection,
  argument: string,
  name?: string,
): Promise<string> {
  const file = (await namesFolder(connection, argument)) ? argument : localFilePath(argument, ".");
  return file === undefined ? argument : pinnedRef(await uploadFile(connection, file, { name }));
}
