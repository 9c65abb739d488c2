import { posix } from "node:path";
import { inject, injectable } from "inversify";
import { messageOf, orUndefined, TunesmithError } from "../../../domain/errors.ts";
import { collect } from "../../../domain/page.ts";
import type { Run } from "../../../domain/runs/run.ts";
import { decodeText } from "../../../domain/text/decode.ts";
import { specError } from "../../../domain/validation.ts";
import type { ArtifactStore } from "../../../ports/artifact-store.ts";
import type { Project } from "../../../ports/project.ts";
import type { Config } from "../../config/config.ts";
import { textHash, tidyText } from "../../project/document-text.ts";
import { TOKENS } from "../../tokens.ts";

/** Only files with these extensions are read, so that a request cannot copy .env or the config into a dataset. */
const EXTENSIONS = [".md", ".markdown", ".mdx", ".txt", ".rst"];
/** Only keys that match this pattern are deleted as unused copies, as `artifacts.path` may hold other files. */
const COPY_KEY = /^documents\/[\da-f]{12,}\.txt$/;

export interface SourceDocument {
  readonly path: string;
  readonly text: string;
  readonly hash: string;
}

/** Reads the project's text documents, and stores the copies of them that pipeline runs work from. */
@injectable()
export class SourceDocuments {
  constructor(
    @inject(TOKENS.project) private readonly project: Project,
    @inject(TOKENS.config) private readonly config: Config,
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
  ) {}

  /** Reads the given files, and the documents at any depth in the given folders. Each document is read once. */
  async *read(paths: readonly string[]): AsyncGenerator<SourceDocument> {
    const files = new Set<string>();
    for (const path of paths) for (const file of await this.find(path)) files.add(file);
    for (const path of files) {
      const text = tidyText(await this.textOf(path));
      yield { path, text, hash: textHash(text) };
    }
  }

  /** Stores a copy of a document, so that editing the original does not affect a queued or running pipeline. */
  saveCopy({ hash, text }: SourceDocument): Promise<void> {
    return this.artifacts.write(`documents/${hash}.txt`, text);
  }

  async readCopy(path: string, hash: string): Promise<string> {
    const copy = await orUndefined(this.artifacts.read(`documents/${hash}.txt`), "not_found");
    if (copy) return new TextDecoder().decode(copy);
    // The copy is made before its run is stored, so a clean-up in between may have removed it as unused.
    const text = tidyText(await this.textOf(path));
    if (textHash(text) === hash) return text;
    throw new TunesmithError("conflict", `${path} has changed, and this run's copy of it is gone. Start a new run.`);
  }

  /** Removes the copies that none of these runs works from. */
  async removeUnused(pipelines: AsyncIterable<Run>): Promise<void> {
    const unused = new Set((await collect(this.artifacts.list("documents"))).map(({ key }) => key));
    if (unused.size === 0) return;
    for await (const run of pipelines) {
      if (run.kind !== "pipeline") continue;
      for (const hash of Object.values(run.spec.inputs.documents)) unused.delete(`documents/${hash}.txt`);
    }
    for (const key of unused) if (COPY_KEY.test(key)) await this.artifacts.remove(key);
  }

  /** Reads a document's text. A document becomes one row, so the size limit for rows applies to it. */
  private async textOf(path: string): Promise<string> {
    const max = this.config.limits.row_bytes;
    const chunks: Uint8Array[] = [];
    let size = 0;
    try {
      for await (const chunk of this.project.read(path)) {
        size += chunk.length;
        if (size > max) throw new Error(`it is over limits.row_bytes (${max}). Split it, or raise that.`);
        chunks.push(chunk);
      }
      return decodeText(Buffer.concat(chunks));
    } catch (error) {
      throw specError("source.documents", `${path}: ${messageOf(error)}`);
    }
  }

  private async find(written: string): Promise<string[]> {
    const found = await this.project.walk(posix.normalize(written.replaceAll("\\", "/"))).catch((error) => {
      throw error instanceof TunesmithError ? specError("source.documents", error.message) : error;
    });
    const documents = found.filter((path) => EXTENSIONS.includes(posix.extname(path).toLowerCase()));
    if (documents.length > 0) return documents;
    const advice = `A document's name ends in one of ${EXTENSIONS.join(", ")}, and no part of its path starts with a dot.`;
    throw specError("source.documents", `there is no document at ${written}. ${advice}`);
  }
}
