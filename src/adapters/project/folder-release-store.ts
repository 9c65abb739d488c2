import { randomUUID } from "node:crypto";
import { link, mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { z } from "zod";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { type PromptRelease, promptVersionSchema, releaseSchema } from "../../domain/models/prompts.ts";
import { validate } from "../../domain/validation.ts";
import type { ReleaseStore } from "../../ports/release-store.ts";

const FOLDER = "prompts/releases";
const RELEASE_FILE = /^([^.@]+)@(.+)\.yaml$/;
const aliasSchema = z.object({ promoted: z.array(promptVersionSchema) });

/** Stores prompt releases as YAML files in the project, so that git versions them with the config that names them. */
export class FolderReleaseStore implements ReleaseStore {
  private readonly folder: string;

  constructor(root: string) {
    this.folder = join(root, FOLDER);
  }

  async list(): Promise<Pick<PromptRelease, "name" | "version">[]> {
    const files = (await readdir(this.folder).catch(ignoreMissingFile)) ?? [];
    return files.sort().flatMap((file) => {
      const [, name, version] = RELEASE_FILE.exec(file) ?? [];
      return name && version ? { name, version } : [];
    });
  }

  find(name: string, version: string): Promise<PromptRelease | undefined> {
    return this.read(`${name}@${version}.yaml`, releaseSchema);
  }

  add(release: PromptRelease): Promise<boolean> {
    // The file is published with a hard link, which unlike a rename fails if the release already exists.
    return this.write(`${release.name}@${release.version}.yaml`, release, link);
  }

  async promoted(name: string): Promise<string[]> {
    return (await this.read(`${name}.yaml`, aliasSchema))?.promoted ?? [];
  }

  aliasPath(name: string): string {
    return `${FOLDER}/${name}.yaml`;
  }

  async setPromoted(name: string, versions: readonly string[]): Promise<void> {
    await this.write(`${name}.yaml`, { promoted: versions }, rename);
  }

  private async read<T>(file: string, schema: z.ZodType<T>): Promise<T | undefined> {
    try {
      const text = await readFile(join(this.folder, file), "utf8").catch(ignoreMissingFile);
      return text === undefined ? undefined : validate(schema, parse(text.replaceAll("\r\n", "\n")), "invalid_config");
    } catch (cause) {
      const message = `Cannot read ${FOLDER}/${file}. Restore it from version control.\n${messageOf(cause)}`;
      throw new TunesmithError("invalid_config", message, { cause });
    }
  }

  private async write(file: string, value: object, publish: typeof rename): Promise<boolean> {
    const draft = join(this.folder, `.${randomUUID()}`);
    let drafted = false;
    try {
      await mkdir(this.folder, { recursive: true });
      await writeFile(draft, stringify(value, { lineWidth: 0 }), { flush: true });
      drafted = true;
      await publish(draft, join(this.folder, file));
      return true;
    } catch (cause) {
      if (drafted && (cause as NodeJS.ErrnoException).code === "EEXIST") return false;
      throw new TunesmithError("invalid_config", `Cannot write ${FOLDER}/${file}: ${messageOf(cause)}`, { cause });
    } finally {
      if (drafted) await rm(draft, { force: true });
    }
  }
}

function ignoreMissingFile(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}
