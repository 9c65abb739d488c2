import { basename } from "node:path/posix";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { extract } from "tar-stream";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";

const ADAPTER_FILES = ["adapter_config.json", "adapter_model.safetensors"];
const GZIP_MAGIC = 0x1f8b;

type FilesByName = Record<string, Uint8Array>;

/** Extracts the LoRA adapter from a checkpoint's archive in memory, so no path in the archive can reach the disk. */
export async function adapterInArchive(archive: Buffer): Promise<FilesByName> {
  const files = await unpack(archive).catch((cause) => {
    throw notAnAdapter(`its archive is unreadable (${messageOf(cause)})`);
  });
  return adapterAmong(files, (bytes) => bytes);
}

/** Finds the adapter's files among a checkpoint's files, which are keyed by path, and reads only those. */
export async function adapterAmong<File>(
  files: Readonly<Record<string, File>>,
  read: (file: File) => Uint8Array | Promise<Uint8Array>,
): Promise<FilesByName> {
  const adapter: FilesByName = {};
  for (const name of ADAPTER_FILES) {
    const found = Object.entries(files).find(([path]) => basename(path) === name);
    if (!found) throw notAnAdapter(`it has no ${name}`);
    adapter[name] = await read(found[1]);
  }
  return adapter;
}

async function unpack(archive: Buffer): Promise<FilesByName> {
  const tar = archive.readUInt16BE() === GZIP_MAGIC ? await promisify(gunzip)(archive) : archive;
  const entries = extract();
  entries.end(tar);
  const files: FilesByName = {};
  for await (const entry of entries) {
    if (entry.header.type === "file") files[entry.header.name] = await buffer(entry as AsyncIterable<Uint8Array>);
    else entry.resume();
  }
  return files;
}

function notAnAdapter(reason: string): TunesmithError {
  return new TunesmithError("unsupported_model", `The checkpoint is not a LoRA adapter: ${reason}.`);
}
