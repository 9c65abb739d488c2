/** The Parquet libraries work on a whole row group at once, which can take seconds, so they run in a child process. */

import { once } from "node:events";
import type { SourceRow } from "../../../domain/data/datasets/row.ts";
import { deserializeError, TunesmithError } from "../../../domain/errors.ts";
import type { ExportTable } from "../../../ports/dataset-writer.ts";
import { endOf, forkChild } from "../../shared/child-process.ts";
import type { FileFormat } from "../format.ts";
import type { ParquetChildJob, ParquetChildMessage } from "./messages.ts";
import { inBatches } from "./messages.ts";

export const parquet: FileFormat = {
  recognises: (head) => head.startsWith("PAR1") && /\p{Cc}/u.test(head.slice(4, 12).replace(/[\r\n\t]/g, "")),

  async *read(bytes, { warn, ...options }) {
    for await (const rows of runJob<SourceRow[]>({ type: "read", options }, bytes, warn)) yield* rows;
  },
};

export function writeParquetInChild({ columns, rows }: ExportTable): AsyncIterable<Uint8Array> {
  // The writer reads the rows twice. An empty batch ends each pass.
  async function* passes(): AsyncGenerator<unknown[]> {
    for (;;) {
      yield* inBatches(rows());
      yield [];
    }
  }
  return runJob({ type: "write", columns }, passes());
}

/** Runs a job in a child process. The two processes take turns, so that neither gets ahead and piles up data. */
async function* runJob<Output>(
  job: ParquetChildJob,
  input: AsyncIterable<unknown>,
  warn?: (message: string) => void,
): AsyncGenerator<Output> {
  const child = forkChild(import.meta.url, []);
  const ended = new AbortController();
  void endOf(child).then((cause) => ended.abort(cause));
  const inputs = input[Symbol.asyncIterator]();

  async function exchange(message: object): Promise<ParquetChildMessage> {
    try {
      child.send(message);
      return (await once(child, "message", { signal: ended.signal }))[0];
    } catch (cause) {
      const reason = `The process that worked on the Parquet file ended (${ended.signal.reason})`;
      throw new TunesmithError("too_large", `${reason}, most likely for lack of memory. Use JSONL.`, { cause });
    }
  }

  try {
    let message = await exchange(job);
    while (message.type !== "done") {
      if (message.type === "error") throw deserializeError(message.error);
      if (message.type === "output") yield message.output as Output;
      message = await exchange(message.type === "input_wanted" ? await inputs.next() : {});
    }
    for (const warning of message.warnings) warn?.(warning);
  } finally {
    child.kill("SIGKILL");
    await inputs.return?.();
  }
}
