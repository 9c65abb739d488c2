import { createHash } from "node:crypto";
import { createReadStream, readFileSync } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { createRequire } from "node:module";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import type { Project, ProjectModule } from "../../ports/project.ts";

export class FolderProject implements Project {
  constructor(
    private readonly root: string,
    /** What a module gets from `import ... from "tunesmith"`. */
    private readonly api: object,
  ) {}

  async list(folder: string): Promise<string[]> {
    const found = await stat(resolve(this.root, folder)).catch(() => undefined);
    if (!found?.isDirectory()) return [];
    const entries = await readdir(await this.locate(folder), { withFileTypes: true });
    return entries.flatMap((entry) => (entry.isDirectory() ? [] : entry.name)).sort();
  }

  async walk(path: string): Promise<string[]> {
    const found = await this.locate(path);
    const start = relative(this.root, resolve(this.root, path));
    const entries =
      (await stat(found)).isDirectory() && (await readdir(found, { recursive: true, withFileTypes: true }));
    const inside = entries
      ? entries.flatMap((entry) => (entry.isDirectory() ? [] : relative(found, join(entry.parentPath, entry.name))))
      : [""];
    return inside
      .map((each) => join(start, each).split(sep))
      .filter((parts) => !parts.some((part) => part.startsWith(".") || part === "node_modules"))
      .map((parts) => parts.join("/"))
      .sort();
  }

  async *read(path: string): AsyncGenerator<Uint8Array> {
    const file = await this.locate(path);
    try {
      yield* createReadStream(file);
    } catch (cause) {
      throw readError(path, cause);
    }
  }

  async load(path: string): Promise<ProjectModule> {
    const file = await this.locate(path);
    const root = await realpath(this.root);
    try {
      const loaded = await loadModule(file, { tunesmith: this.api });
      return { ...loaded, files: loaded.files.map((each) => relative(root, each).replaceAll(sep, "/")) };
    } catch (cause) {
      throw new TunesmithError("invalid_config", describeFailure(cause, path, root), { cause });
    }
  }

  /**
   * Resolves a path inside the project. Symbolic links are followed before the check, so that none can lead outside.
   */
  private async locate(path: string): Promise<string> {
    const root = await realpath(this.root);
    const file = await realpath(resolve(root, path)).catch((cause) => {
      throw readError(path, cause);
    });
    const route = relative(root, file);
    if (route.split(sep)[0] !== ".." && !isAbsolute(route)) return file;
    throw new TunesmithError("invalid_config", `${path} is outside the project's folder. Move it inside.`);
  }
}

function readError(path: string, cause: unknown): TunesmithError {
  const reason = (cause as NodeJS.ErrnoException).code === "ENOENT" ? "there is no such file" : messageOf(cause);
  return new TunesmithError("invalid_config", `Cannot read ${path}: ${reason}.`, { cause });
}

const HASH_LENGTH = 12;
const { cache } = createRequire(import.meta.url);

/**
 * Loads a project's module afresh. Node cannot unload an ES module, so jiti compiles the file and its imports to
 * CommonJS, whose cache can be cleared. Loading is synchronous, so the new cache entries are exactly the module's
 * files.
 */
async function loadModule(file: string, virtualModules: Record<string, object>): Promise<ProjectModule> {
  const { createJiti } = await import("jiti");
  const jiti = createJiti(file, { virtualModules, fsCache: false, interopDefault: true });
  const before = new Set(Object.keys(cache));
  const ownFiles = (): string[] =>
    Object.keys(cache).filter((path) => path === file || !(before.has(path) || isInstalled(path)));
  try {
    const loaded = Object(jiti.evalModule(readFileSync(file, "utf8"), { filename: file, forceTranspile: true }));
    const files = ownFiles();
    // Reading `__esModule` would not tell, since jiti answers true for a CommonJS module too.
    return {
      exports: Object.hasOwn(loaded, "__esModule") ? { ...loaded } : { default: loaded },
      hash: hashOf(files),
      files,
    };
  } finally {
    for (const path of ownFiles()) delete cache[path];
  }
}

/** Formats an error with the first position in the user's own code that it mentions, such as `evals/tone.ts:12:5`. */
function describeFailure(error: unknown, path: string, root: string): string {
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
