import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { CONFIG_FILE, DATA_DIR } from "../../domain/operations/storage/project-layout.ts";

/**
 * The nearest folder above `start` that holds a config, unless `start` is a project itself.
 * A folder with its own data counts as one, so that runs made there never drop out of sight.
 */
export function enclosingProject(start: string): string | undefined {
  if (existsSync(join(start, DATA_DIR))) return undefined;
  for (let folder = start; ; folder = dirname(folder)) {
    const config = statSync(join(folder, CONFIG_FILE), { throwIfNoEntry: false });
    if (config) return folder !== start && isTrusted(config.uid) ? folder : undefined;
    if (folder === dirname(folder)) return undefined;
  }
}

/** A config names programs to run, and anyone can leave one in a shared folder such as /tmp. */
function isTrusted(owner: number): boolean {
  return owner === 0 || owner === process.getuid?.();
}
