import { inject, injectable } from "inversify";
import type { InFlightRow } from "../../../domain/data/pipelines/row.ts";
import { hasCode } from "../../../domain/errors.ts";
import type { ArtifactStore } from "../../../ports/artifact-store.ts";
import type { ChatReply } from "../../../ports/chat-model.ts";
import type { CachedReply, ReplyCache } from "../../../ports/reply-cache.ts";
import { groupCommit } from "../../concurrency/group-commit.ts";
import { TOKENS } from "../../tokens.ts";

const SPOOL_FILE_CHARS = 2_000_000;

/**
 * A stored model reply, with the settings, run and pass that produced it. A request gets a further attempt only if none
 * of its earlier replies can be used.
 */
export interface ReplyAttempt extends ChatReply {
  readonly maxTokens?: number;
  readonly seed: number;
  readonly run: string;
  readonly pass: number;
}

interface SpoolingRun {
  readonly id: string;
  readonly fileAttempt: number;
}

const attemptKey = (request: string, ordinal: number): string => `pipeline/${request}/${ordinal}`;
const spoolFolder = ({ id, fileAttempt }: SpoolingRun): string => `runs/${id}/spool-${fileAttempt}`;

/** Builds the cache entry for one attempt at a request, under the key that `PipelineStorage.attempts` reads. */
export function attemptEntry(request: string, ordinal: number, reply: ReplyAttempt): CachedReply {
  return { key: attemptKey(request, ordinal), reply, run: reply.run };
}

/** Stores a pipeline run's working data: model replies, finished passes, and rows spooled between steps. */
@injectable()
export class PipelineStorage {
  private readonly keepReply = groupCommit<CachedReply>((entries) => this.replies.put(entries));

  constructor(
    @inject(TOKENS.replyCache) private readonly replies: ReplyCache,
    @inject(TOKENS.artifacts) private readonly artifacts: ArtifactStore,
  ) {}

  /** Returns a request's stored replies, oldest first, and marks those of other runs as used by this run. */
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

  /** Counts the run's finished passes over its rows, which tells a retry of failed rows from crash recovery. */
  async completedPasses(run: string): Promise<number> {
    for (let passes = 0; ; passes++) {
      try {
        await this.artifacts.read(`runs/${run}/pass-${passes}`);
      } catch (error) {
        if (hasCode(error, "not_found")) return passes;
        throw error;
      }
    }
  }

  /** Records a finished pass. Each has its own file, so that a worker presumed dead cannot lower the count. */
  async endPass(run: string, pass: number): Promise<void> {
    await this.artifacts.write(`runs/${run}/pass-${pass}`, "ended");
  }

  /** Writes all the rows to artifact storage, and returns a function that reads them back any number of times. */
  async spool(
    run: SpoolingRun,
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

  /** Deletes the rows spooled by this and earlier attempts at the run, but never those of a later attempt. */
  async clearSpools({ id, fileAttempt }: SpoolingRun): Promise<void> {
    for (let each = fileAttempt; each > 0; each--)
      await this.artifacts.removeFolder(spoolFolder({ id, fileAttempt: each }));
  }

  private async *readRows(files: readonly string[]): AsyncGenerator<InFlightRow> {
    for (const file of files) {
      const text = new TextDecoder().decode(await this.artifacts.read(file));
      for (const line of text.split("\n")) yield JSON.parse(line);
    }
  }
}
