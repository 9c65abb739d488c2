import { z } from "zod";
import type { Message } from "../../../chat/message.ts";
import { TunesmithError } from "../../../errors.ts";
import type { JsonSchema, JsonSchemaChecker } from "../../../offloading.ts";
import { generationSchema, type SamplingSettings } from "../../../runs/spec.ts";
import type { RowValues } from "../../datasets/row.ts";
import type { DocumentSearch } from "../../retrieval/search.ts";
import type { StepInputRow } from "../row.ts";

/** A custom pipeline step. It returns the row's new values, a list of rows, or null to filter the row out. */
export type StepFunction = (values: RowValues, context: RowContext) => StepFunctionResult | Promise<StepFunctionResult>;
type StepFunctionResult = RowValues | readonly RowValues[] | null;

export interface AskOptions {
  readonly generation?: SamplingSettings;
  /** A JSON Schema that the reply must match. */
  readonly schema?: JsonSchema;
}

export interface ModelReply {
  /** The reply's text without its reasoning. It is trimmed and never empty. */
  readonly text: string;
  readonly reasoning: string | undefined;
  /** The parsed reply, if a schema was given. */
  readonly json?: unknown;
}

export interface RowContext {
  /**
   * Calls a model and records the call on the row. Fails the row if the reply is cut off, refused or empty. Making the
   * same request twice gives two replies. The model must be among the step's `models`.
   */
  ask(model: string, messages: readonly Message[], options?: AskOptions): Promise<ModelReply>;
  readonly signal: AbortSignal;
}

/** A step returns this to leave a row out on purpose, which does not count as a failure. */
export class FilteredRow {
  constructor(readonly reason: string) {}
}

/** Child rows whose ids come from one column's content, and so stay the same when their siblings change. */
export class KeyedChildRows {
  constructor(
    readonly column: string,
    readonly children: readonly RowValues[],
  ) {}
}

/** Returns the error that a step throws to fail one row. Any other error stops the run. */
export function rowFailure(reason: string): TunesmithError {
  return new TunesmithError("invalid_data", reason);
}

/** What a step returns for a row: all of its new values, several child rows, or a `FilteredRow`. */
export type RowOutcome = RowValues | readonly RowValues[] | KeyedChildRows | FilteredRow;

export type RowStep = (row: StepInputRow, context: RowContext) => RowOutcome | Promise<RowOutcome>;

/**
 * A step that sees all rows together. It returns the reason for each row to filter out, by id. Each call of `rows`
 * streams the remaining rows in order.
 */
export type WholeSetStep = (rows: () => AsyncIterable<StepInputRow>) => Promise<ReadonlyMap<string, string>>;

/** The services that steps need from outside the domain. `StepRunner` provides them. */
export interface StepServices {
  /** The functions of the pipeline's module, by step index. */
  readonly customSteps: ReadonlyMap<number, StepFunction>;
  /** The run's seed. */
  readonly seed: number;
  readonly signal: AbortSignal;
  /** Returns a unit vector for each text. The model must be among the step's `embedders`. */
  embed(model: string, texts: readonly string[]): Promise<readonly Float32Array[]>;
  readonly search: DocumentSearch;
  readonly checkJson: JsonSchemaChecker;
}

export interface StepDefinition<Schema extends z.ZodType = z.ZodType, Options = z.output<Schema>> {
  readonly options: Schema;
  /** The columns that the step reads. Each must come from the source or an earlier step. */
  needs(options: Options): readonly string[];
  /** The columns that the step writes. After "unknown", the columns of later steps are not checked. */
  adds?(options: Options): readonly string[] | "unknown";
  /** Whether the step's output rows have only the columns that it adds. */
  replaces?(options: Options): boolean;
  /** The chat models that the step calls, which are pinned at submission. */
  models?(options: Options): readonly string[];
  /** The embedding models that the step uses, which are pinned at submission. */
  embedders?(options: Options): readonly string[];
  /** Creates the function that processes one row. A step defines either this or `wholeSet`. */
  perRow?(options: Options, services: StepServices): RowStep | Promise<RowStep>;
  /** Creates the function that processes all rows together, once every earlier step has finished. */
  wholeSet?(options: Options, services: StepServices): WholeSetStep | Promise<WholeSetStep>;
}

/** Returns the step definition unchanged, so that TypeScript infers the type of `options` in its functions. */
export function defineStep<Schema extends z.ZodType>(definition: StepDefinition<Schema>): StepDefinition<Schema> {
  return definition;
}

export const columnSchema = z.string().min(1);

/** The options of every step that asks a model. */
export const modelCallShape = {
  model: z.string().min(1).describe("A checkpoint, a name under `models`, provider:model, a Hub id or builtin/tiny"),
  generation: generationSchema.optional().describe("Overrides the model's own generation settings"),
};
