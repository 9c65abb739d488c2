import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { sep } from "node:path";
import { messageOf } from "../../domain/errors.ts";
import type { ProjectModule } from "../../ports/project.ts";

const HASH_LENGTH = 12;
const { cache } = createRequire(import.meta.url);

/**
 * Loads a project's module afresh. Node cannot unload an ES module, so jiti compiles the file and its imports to
 * CommonJS, whose cache can be cleared. Loading is synchronous, so the new cache entries are exactly the module's
 * files.
 */
export async function loadModule(file: string, virtualModules: Record<string, object>): Promise<ProjectModule> {
  const { createJiti } = await import("jiti");
  const jiti = createJiti(file, { virtualModules, fsCache: false, interopDefault: true });
  const before = new Set(Object.keys(cache));
  const ownFiles = (): string[] =>
    Object.keys(cache).filter((path) => path === file || !(before.has(path) || isInstalled(path)));
  try {
    const loaded = Object(jiti.evalModule(readFileSync(file, "utf8"), { filename: file, forceTranspile: true }));
    const files = ownFiles();
    return { exports: loaded.__esModule ? { ...loaded } : { default: loaded }, hash: hashOf(files), files };
  } finally {
    for (const path of ownFiles()) delete cache[path];
  }
}

/** Formats an error with the first position in the user's own code that it mentions, such as `evals/tone.ts:12:5`. */
export function describeFailure(error: unknown, path: string, root: string): string {
  const local = (text: string): string => text.replaceAll(root + sep, "");
  const message = messageOf(error).split("\n")[0]?.trim();
  const trace = `${messageOf(error)}\n${error instanceof Error ? error.stack : ""}`.split("\n");
  const line = trace.find((each) => each.includes(root + sep) && !isInstalled(each) && /:\d+:\d+/.test(each));
  const place = line && /^.*?:\d+:\d+/.exec(local(line.slice(line.indexOf(root))))?.[0];
  return `${place ?? path}: ${local(message ?? "")}`;
}

function isInstalled(path: string): boolean {
  return path.includes(`${sep}node_modules${sep}`);
}

/** Hashes the files' text, ignoring paths, byte order marks and Windows line ends, so it is the same on any machine. */
function hashOf(files: readonly string[]): string {
  const texts = files.map((file) => readFileSync(file, "utf8").replace(/^\uFEFF|\r/g, ""));
  return createHash("sha256").update(JSON.stringify(texts)).digest("hex").slice(0, HASH_LENGTH);
}
