import { z } from "zod";
import type { Message } from "../../../chat/message.ts";
import { TunesmithError } from "../../../errors.ts";
import type { CheckJson, JsonSchema } from "../../../offloading.ts";
import { type Generation, generationSchema } from "../../../runs/spec.ts";
import type { RowValues } from "../../datasets/row.ts";
import type { SearchFunction } from "../../retrieval/search.ts";
import type { StepInputRow } from "../row.ts";

/** A step as a module writes it. It gives the row's new values, a list of rows, or null to leave the row out. */
export type StepFunction = (values: RowValues, context: RowContext) => StepFunctionResult | Promise<StepFunctionResult>;
type StepFunctionResult = RowValues | readonly RowValues[] | null;

export interface AskOptions {
  readonly generation?: Generation;
  /** The reply must be JSON that fits it. */
  readonly schema?: JsonSchema;
}

export interface ModelReply {
  /** Trimmed, never empty, and without the reasoning. */
  readonly text: string;
  readonly reasoning: string | undefined;
  /** Set when a schema was given. */
  readonly json?: unknown;
}

export interface RowContext {
  /**
   * Records the call on the row, and fails the row if the reply is cut off, refused or empty. Asking the same thing
   * twice gives two replies. The model must be among the step's `models`.
   */
  ask(model: string, messages: readonly Message[], options?: AskOptions): Promise<ModelReply>;
  readonly signal: AbortSignal;
}

/** Leaves a row out on purpose, which is not a failure. */
export class FilteredRow {
  constructor(readonly reason: string) {}
}

/** Child rows whose ids come from one column's content, so that they survive the coming and going of their siblings. */
export class KeyedChildRows {
  constructor(
    readonly column: string,
    readonly children: readonly RowValues[],
  ) {}
}

/** Throw it to fail one row. Any other error stops the run. */
export function rowFailure(reason: string): TunesmithError {
  return new TunesmithError("invalid_data", reason);
}

/** All of the row's new values, under the same id; or a list, each item a child row; or `Filtered`. */
export type RowOutcome = RowValues | readonly RowValues[] | KeyedChildRows | FilteredRow;

export type RowStep = (row: StepInputRow, context: RowContext) => RowOutcome | Promise<RowOutcome>;

/** Gives the rows to leave out, as reasons by id. `rows` streams those still in, in order, as often as it is called. */
export type WholeSetStep = (rows: () => AsyncIterable<StepInputRow>) => Promise<ReadonlyMap<string, string>>;

/** What steps need from outside the domain. src/app/data/pipelines/step-tools.ts provides it. */
export interface StepServices {
  /** The functions of the pipeline's module, by their place among its steps. */
  readonly customSteps: ReadonlyMap<number, StepFunction>;
  /** The run's. */
  readonly seed: number;
  readonly signal: AbortSignal;
  /** A vector of norm 1 for each text. The model must be among the step's `embedders`. */
  embed(model: string, texts: readonly string[]): Promise<readonly Float32Array[]>;
  readonly search: SearchFunction;
  readonly checkJson: CheckJson;
}

interface StepDeclarations<Options> {
  /** The columns that it reads. A spec is refused if no earlier step or source gives one. */
  needs(options: Options): readonly string[];
  /** The columns that it writes. "unknown" ends the checking of later steps. */
  adds?(options: Options): readonly string[] | "unknown";
  /** Whether its rows have only the columns that it adds. */
  replaces?(options: Options): boolean;
  /** The chat models that it asks, which are pinned at submission. */
  models?(options: Options): readonly string[];
  /** The embedding models that it uses, which are pinned too. */
  embedders?(options: Options): readonly string[];
}

interface StepImplementation<Options> {
  /** Give this or `wholeSet`. */
  perRow?(options: Options, services: StepServices): RowStep | Promise<RowStep>;
  /** Waits for every earlier step to finish. */
  wholeSet?(options: Options, services: StepServices): WholeSetStep | Promise<WholeSetStep>;
}

export interface StepDefinition<Schema extends z.ZodType = z.ZodType>
  extends StepDeclarations<z.output<Schema>>,
    StepImplementation<z.output<Schema>> {
  readonly options: Schema;
}

/** Infers the type of `options` in the definition's functions. */
export function defineStep<Schema extends z.ZodType>(definition: StepDefinition<Schema>): StepDefinition<Schema> {
  return definition;
}

export const columnSchema = z.string().min(1);

/** The options of every step that asks a model. */
export const modelCallShape = {
  model: z.string().min(1).describe("A checkpoint, a name under `models`, provider:model, a Hub id or builtin/tiny"),
  generation: generationSchema.optional().describe("Over the model's own settings"),
};
