/** The files of a PEFT adapter's folder. */
import { createHash } from "node:crypto";
import { createReadStream, existsSync, statSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { getOrCreate } from "../../domain/collections.ts";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { cannotLoadAdapter } from "../../domain/models/peft-config.ts";
import { CONFIG_FILE, WEIGHTS_FILE } from "../../domain/runs/checkpoint.ts";
import { DESCRIPTION_FILES, VOCABULARY_FILES } from "./model-files.ts";

export const PICKLED_ADAPTER = "adapter_model.bin";

/** Every file that can change an adapter's replies. */
const HASHED_FILES = [CONFIG_FILE, WEIGHTS_FILE, ...DESCRIPTION_FILES, ...VOCABULARY_FILES];

/** Returns the text of a folder's adapter_config.json, if it has one. */
export async function readAdapterConfig(folder: string): Promise<string | undefined> {
  if (!existsSync(join(folder, CONFIG_FILE))) return undefined;
  return readFile(join(folder, CONFIG_FILE), "utf8").catch(unreadable(folder));
}

export function noAdapterWeights(source: string, isPickled: boolean): TunesmithError {
  const reason = isPickled
    ? `its weights are only in ${PICKLED_ADAPTER}, a pickle file, and loading one can run code`
    : `it has no ${WEIGHTS_FILE}`;
  return cannotLoadAdapter(source, reason, "Save it with PEFT's save_pretrained, which writes safetensors.");
}

/** Throws if a folder is the output folder of transformers' Trainer, with no model outside its checkpoint-N folders. */
export async function refuseOutputFolder(folder: string): Promise<void> {
  if ([CONFIG_FILE, "config.json", "tokenizer.json"].some((name) => existsSync(join(folder, name)))) return;
  const saved = (await readdir(folder).catch(unreadable(folder))).filter((name) => /^checkpoint-\d+$/.test(name));
  const last = saved.sort(new Intl.Collator("en", { numeric: true }).compare).at(-1);
  if (!last) return;
  const message = `${folder} holds no model of its own. Name one of its checkpoints, such as ${join(folder, last)}.`;
  throw new TunesmithError("unsupported_model", message);
}

/** Gives adapters' folders a revision, which is a hash of their files. They are read again only if one was written to. */
export class FolderRevisions {
  private readonly hashes = new LRUCache<string, Promise<string>>({ max: 256 });

  of(folder: string): Promise<string> {
    const files = HASHED_FILES.flatMap((name) => {
      const stats = statSync(join(folder, name), { bigint: true, throwIfNoEntry: false });
      // Unlike the time of modification, `ctime` is not carried over when a file is copied or unpacked.
      return stats ? [{ name, size: `${stats.size}`, written: `${stats.ino} ${stats.mtimeNs} ${stats.ctimeNs}` }] : [];
    });
    const key = JSON.stringify([folder, files]);
    return getOrCreate(this.hashes, key, async () => {
      const hash = createHash("sha256");
      try {
        for (const { name, size } of files) {
          hash.update(`${name}\0${size}\0`);
          for await (const chunk of createReadStream(join(folder, name), { highWaterMark: 2 ** 20 }))
            hash.update(chunk);
        }
      } catch (error) {
        this.hashes.delete(key);
        unreadable(folder)(error);
      }
      return `sha256-${hash.digest("hex")}`;
    });
  }
}

function unreadable(folder: string): (cause: unknown) => never {
  return (cause) => {
    throw new TunesmithError("unsupported_model", `${folder} cannot be read: ${messageOf(cause)}.`, { cause });
  };
}
