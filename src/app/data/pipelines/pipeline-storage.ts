import { inject, injectable } from "inversify";
import type { InFlightRow } from "../../../domain/data/pipelines/row.ts";
import { hasCode } from "../../../domain/errors.ts";
import type { ArtifactStore } from "../../../ports/artifact-store.ts";
import type { ChatReply } from "../../../ports/chat-model.ts";
import type { CachedReply, ReplyCache } from "../../../ports/reply-cache.ts";
import { groupCommit } from "../../concurrency/group-commit.ts";
import { TOKENS } from "../../tokens.ts";

const SPOOL_FILE_CHARS = 2_000_000;

/** A reply, with how it was got. */
export interface ReplyAttempt extends ChatReply {
  readonly maxTokens?: number;
  readonly seed: number;
  readonly run: string;
  readonly pass: number;
}

interface SpoolOwner {
  readonly id: string;
  readonly fileAttempt: number;
}

const attemptKey = (request: string, ordinal: number): string => `pipeline/${request}/${ordinal}`;
const spoolFolder = ({ id, fileAttempt }: SpoolOwner): string => `runs/${id}/spool-${fileAttempt}`;

/** As `Workspace.takes` will look for it. */
export function attemptEntry(request: string, ordinal: number, reply: ReplyAttempt): CachedReply {
  return { key: attemptKey(request, ordinal), reply, run: reply.run };
}

/** What pipeline runs keep on disk. */
@injectable()
export class PipelineStorage {
  private readonly keepReply = groupCommit<CachedReply>((entries) => this.replies.put(entries));

  constructor(
    @inject(TOKENS.replyCache) private readonly replies: ReplyCache,
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
  ) {}

  /** Every reply that a request has had, oldest first. Those of other runs are kept for this run too from now on. */
  async attempts(request: string, run: string): Promise<ReplyAttempt[]> {
    const attempts: ReplyAttempt[] = [];
    for (;;) {
      const attempt = await this.replies.get(attemptKey(request, attempts.length));
      if (!attempt) break;
      attempts.push(attempt as ReplyAttempt);
    }
    const reused = attempts
      .map((attempt, ordinal) => attemptEntry(request, ordinal, attempt))
      .filter((entry) => entry.run !== run);
    await Promise.all(reused.map((entry) => this.keepReply({ ...entry, run })));
    return attempts;
  }

  /** How often the run has been through all its rows. It tells a retry of failed rows from recovery after a crash. */
  async completedPasses(run: string): Promise<number> {
    let passes = 0;
    while ((await this.findText(`runs/${run}/pass-${passes}`)) !== undefined) passes++;
    return passes;
  }

  /** A file for each pass, so that a worker presumed dead cannot set the count back. */
  async endPass(run: string, pass: number): Promise<void> {
    await this.artifacts.write(`runs/${run}/pass-${pass}`, "ended");
  }

  /** Drains the rows to disk, and gives a way to read them again and again. */
  async spool(
    run: SpoolOwner,
    step: number,
    rows: AsyncIterable<InFlightRow>,
  ): Promise<() => AsyncIterable<InFlightRow>> {
    const files: string[] = [];
    let lines = "";
    const flush = async (): Promise<void> => {
      const file = `${spoolFolder(run)}/${step}-${files.length}.jsonl`;
      await this.artifacts.write(file, lines.trimEnd());
      files.push(file);
      lines = "";
    };
    for await (const row of rows) {
      lines += `${JSON.stringify(row)}\n`;
      if (lines.length >= SPOOL_FILE_CHARS) await flush();
    }
    if (lines !== "") await flush();
    return () => this.readRows(files);
  }

  /** The attempt's own and those that earlier ones left, but never a successor's. */
  async clearSpools({ id, fileAttempt }: SpoolOwner): Promise<void> {
    for (let each = fileAttempt; each > 0; each--)
      await this.artifacts.removeFolder(spoolFolder({ id, fileAttempt: each }));
  }

  private async *readRows(files: readonly string[]): AsyncGenerator<InFlightRow> {
    for (const file of files) for (const line of (await this.readText(file)).split("\n")) yield JSON.parse(line);
  }

  private async findText(key: string): Promise<string | undefined> {
    try {
      return await this.readText(key);
    } catch (error) {
      if (hasCode(error, "not_found")) return undefined;
      throw error;
    }
  }

  private async readText(key: string): Promise<string> {
    return new TextDecoder().decode(await this.artifacts.read(key));
  }
}
