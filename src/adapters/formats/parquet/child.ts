/** The entry point of the child process that reads or writes one Parquet file. */

import { once } from "node:events";
import type { RowValues } from "../../../domain/data/datasets/row.ts";
import { serializeError } from "../../../domain/errors.ts";
import { exitWithParent } from "../../shared/child-process.ts";
import type { ParquetChildJob, ParquetChildMessage } from "./messages.ts";
import { inBatches } from "./messages.ts";
import { readParquet } from "./reader.ts";
import { writeParquet } from "./writer.ts";

exitWithParent("tunesmith parquet");
process.once(
  "message",
  (job: ParquetChildJob) => void work(job).catch((error) => send({ type: "error", error: serializeError(error) })),
);

async function work(job: ParquetChildJob): Promise<void> {
  const warnings = new Set<string>();
  const outputs =
    job.type === "read"
      ? inBatches(readParquet(inputs(), { ...job.options, warn: (message) => warnings.add(message) }))
      : writeParquet({ columns: job.columns, rows: rowsOfOnePass });
  for await (const output of outputs) await send({ type: "output", output });
  await send({ type: "done", warnings: [...warnings] });
}

async function* rowsOfOnePass(): AsyncGenerator<RowValues> {
  for await (const batch of inputs<RowValues[]>()) {
    if (batch.length === 0) return;
    yield* batch;
  }
}

async function* inputs<Input>(): AsyncGenerator<Input> {
  for (;;) {
    const next = (await send({ type: "input_wanted" })) as IteratorResult<Input>;
    if (next.done) return;
    yield next.value;
  }
}

/** Sends a message to the parent process, and resolves with its reply. */
async function send(message: ParquetChildMessage): Promise<unknown> {
  process.send?.(message);
  return (await once(process, "message"))[0];
}
