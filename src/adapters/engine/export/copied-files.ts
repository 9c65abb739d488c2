import { createReadStream, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { ModelFile } from "../../../domain/models/export.ts";

/** Returns those of the named files that the folder has, unchanged. */
export function copiedFiles(folder: string, names: readonly string[]): ModelFile[] {
  return names.flatMap((name) => {
    const path = join(folder, name);
    async function* bytes(): AsyncGenerator<Uint8Array> {
      yield* createReadStream(path);
    }
    return existsSync(path) ? [{ name, size: statSync(path).size, bytes: bytes() }] : [];
  });
}
