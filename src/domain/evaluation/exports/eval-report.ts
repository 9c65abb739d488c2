import type { Run } from "../../runs/run.ts";
import type { EvalSpec } from "../eval-spec.ts";
import type { EvalSample } from "../sample.ts";

export type EvalFormat = "jsonl" | "csv" | "markdown" | "junit" | "html";

/** What an export is made from. An unfinished run has no result, and the samples that it has saved so far. */
export interface EvalReport {
  readonly run: Run;
  readonly spec: EvalSpec;
  /** Starts from the first sample each time that it is called. */
  readonly samples: () => AsyncIterable<EvalSample>;
}

/** The last thing that the user said, which follows any examples. */
export function questionOf({ input }: Pick<EvalSample, "input">): string {
  const content = input.filter(({ role }) => role === "user").at(-1)?.content ?? "";
  return typeof content === "string" ? content : JSON.stringify(content);
}

export function titleOf({ run, spec }: EvalReport): string {
  return `${spec.model} on ${spec.name ?? spec.eval ?? spec.dataset} (${run.id})`;
}
