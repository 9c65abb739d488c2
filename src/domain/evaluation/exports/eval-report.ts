import type { ToolCall } from "../../chat/message.ts";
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

/** A sample's reply as reports show it, with a line for each tool call. Null if the model gave no reply. */
export function shownReply({ output, tool_calls }: Pick<EvalSample, "output" | "tool_calls">): string | null {
  return output === null ? null : withCalls(output, tool_calls);
}

/** A sample's targets as reports show them, with a line for each expected tool call. */
export function shownTargets({ target, target_calls }: Pick<EvalSample, "target" | "target_calls">): string[] {
  return [target ?? (target_calls ? "" : [])].flat().map((text) => withCalls(text, target_calls));
}

function withCalls(text: string, calls: readonly ToolCall[] = []): string {
  const lines = calls.map((call) => `${call.function.name}(${call.function.arguments})`);
  return (text === "" ? lines : [text, ...lines]).join("\n");
}

export function titleOf({ run, spec }: EvalReport): string {
  return `${spec.model} on ${spec.name ?? spec.eval ?? spec.dataset} (${run.id})`;
}
