import type { Run } from "../../runs/run.ts";
import type { EvalSpec } from "../eval-spec.ts";
import type { EvalSample } from "../sample.ts";

export type EvalExportFormat = "jsonl" | "csv" | "markdown" | "junit" | "html";

/** An eval run with its samples. An unfinished run has no result, and only the samples saved so far. */
export interface EvalReport {
  readonly run: Run<"eval">;
  readonly spec: EvalSpec;
  /** Streams the samples, from the first or from a page cursor. Each call starts a new stream. */
  readonly samples: (cursor?: string) => AsyncIterable<EvalSample>;
}

/** A sample's question: the last user message, which comes after any few-shot examples. */
export function questionOf({ input }: Pick<EvalSample, "input">): string {
  const content = input.filter(({ role }) => role === "user").at(-1)?.content ?? "";
  return typeof content === "string" ? content : JSON.stringify(content);
}

export function titleOf({ run, spec }: EvalReport): string {
  return `${spec.model} on ${spec.name ?? spec.eval ?? spec.dataset} (${run.id})`;
}
