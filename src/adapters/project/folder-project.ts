import { createReadStream } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import type { Project, ProjectModule } from "../../ports/project.ts";
import { describeFailure, loadModule } from "./load-module.ts";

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
