import { type FileHandle, mkdir, open, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { Readable } from "node:stream";
import type { Dataset } from "../../domain/data/datasets/dataset.ts";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import type { Connection } from "./context.ts";
import { progressView } from "./progress.ts";

/** Below this, a transfer is over before a bar could be read. */
export const BYTES_WORTH_A_BAR = 5e6;

/** The caller closes the handle. */
export async function openFile(path: string): Promise<FileHandle> {
  const file = await open(path).catch((cause: NodeJS.ErrnoException) => {
    const reason = cause.code === "ENOENT" ? "there is no such file" : messageOf(cause);
    throw new TunesmithError("invalid_request", `Cannot read ${path}: ${reason}.`, { cause });
  });
  if (!(await file.stat()).isDirectory()) return file;
  await file.close();
  throw new TunesmithError("invalid_request", `${path} is a folder. Name a file in it.`);
}

export async function uploadFile(
  { client, output, terminal, fileOptions }: Connection,
  path: string,
  { name = datasetNameOf(path), format }: { name?: string; format?: string } = {},
): Promise<Dataset> {
  const file = await openFile(path);
  const view = progressView(terminal);

  async function* chunks(): AsyncGenerator<Buffer> {
    const { size: total } = await file.stat();
    let done = 0;
    for await (const chunk of file.createReadStream({ autoClose: false })) {
      yield chunk;
      done += chunk.length;
      if (total >= BYTES_WORTH_A_BAR) view.show({ stage: "uploading", done, total });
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

/** A download that breaks off leaves an earlier file as it was. */
export async function saveWhole(file: string, bytes: AsyncIterable<Uint8Array>): Promise<void> {
  const draft = `${file}.${process.pid}.part`;
  try {
    await writeFile(draft, bytes);
    await rename(draft, file);
  } catch (cause) {
    await rm(draft, { force: true });
    if (!(cause instanceof Error && "syscall" in cause)) throw cause;
    throw new TunesmithError("invalid_request", `Cannot write ${file}: ${messageOf(cause)}.`, { cause });
  }
}

export async function saveWithFolder(file: string, bytes: AsyncIterable<Uint8Array>): Promise<void> {
  // If the folder cannot be made, saving says why.
  await mkdir(dirname(file), { recursive: true }).catch(() => {});
  await saveWhole(file, bytes);
}

/** "My data (v2).csv" becomes "My-data-v2". */
function datasetNameOf(path: string): string {
  const words = basename(path)
    .replace(/\.[^.]*$/, "")
    .match(/[A-Za-z0-9][\w.-]*/g) ?? ["dataset"];
  return words.join("-").slice(0, 100);
}
