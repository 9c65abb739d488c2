import { z } from "zod";
import type { Tokenizer } from "../../chat/tokens.ts";
import type { Dataset } from "../../data/datasets/dataset.ts";
import type { Renderer, TokenizedExample } from "../../models/renderers/renderer.ts";
import type { AnalysisCase, CaseField } from "../case.ts";
import type { Figure } from "../figure.ts";
import type { InspectedModel } from "../inspected-model.ts";
import type { NdArray } from "../nd-array.ts";

export type NamedTensors = Readonly<Record<string, NdArray>>;

/** A folder that an operation can read. Reading a missing file rejects with `not_found`. */
export interface ReadableFolder {
  read(file: string): Promise<Uint8Array>;
  /** Reads a safetensors file as float32 tensors. */
  readTensors(file: string): Promise<NamedTensors>;
}

/** An operation's own folder. Writes are atomic, and are kept when an interrupted operation restarts. */
export interface WritableFolder extends ReadableFolder {
  write(file: string, content: Uint8Array | string): Promise<void>;
  writeTensors(file: string, tensors: NamedTensors): Promise<void>;
}

export interface OperationResult {
  /** A small summary, which is stored in the run's `result` under the operation's name. */
  readonly summary: Readonly<Record<string, unknown>>;
  /** The operation's detailed results, as plain JSON of any size. */
  readonly data?: unknown;
  readonly tensors?: NamedTensors;
  readonly figures: readonly Figure[];
  /** The files in the operation's folder that users may download. */
  readonly files?: readonly string[];
}

/** The stored result of an earlier operation, from this run or an earlier one. */
export interface EarlierResult {
  readonly summary: OperationResult["summary"];
  readonly data: unknown;
  readonly tensors: NamedTensors;
  readonly folder: ReadableFolder;
}

/** A reference to something that an earlier operation lists in its `outputs`. */
export interface OutputRef {
  /** The output's name, such as `direction` or `sae`. */
  readonly output: string;
  /** The producer, as `NAME` or `RUN/NAME`. Defaults to the latest one in this run or the spec's `from` run. */
  readonly from?: string | undefined;
}

/** A sample of dataset rows with their replies, rendered as they are for training. */
export interface ChatSample {
  readonly dataset: Dataset;
  /** Whether the checkpoint was trained on exactly this dataset. */
  readonly trainedOn: boolean;
  readonly chats: readonly { readonly where: string; readonly example: TokenizedExample }[];
}

/** What an operation can check at submission, before any weights are loaded. */
export interface AnalysisValidationContext {
  /** The model's name as written in the spec. */
  readonly model: string;
  readonly cases: readonly AnalysisCase[];
  readonly tokenizer: Tokenizer;
  /** Opens a folder listed under `folders` in the config. Throws `invalid_spec` for any other name. */
  configured(name: string): ReadableFolder;
  /** Samples chats from the spec's dataset, or else from the training data of the spec's model or of `other`. */
  sampleChats(other: string): Promise<ChatSample | undefined>;
  warn(message: string): void;
}

export interface OperationContext extends AnalysisValidationContext {
  /** The operation's name, which is its type unless the spec gives it another. */
  readonly name: string;
  readonly runId: string;
  readonly seed: number;
  readonly inspector: InspectedModel;
  readonly renderer: Renderer;
  readonly signal: AbortSignal;
  /** The folder for the operation's own files. */
  readonly folder: WritableFolder;
  progress(done: number, total: number): Promise<void>;
  /** Loads an earlier operation's result. The operation must list `ref` in its `inputs`. */
  input(ref: OutputRef): Promise<EarlierResult>;
  /** Opens a model listed in `models` until the operation ends. `sharesWeights` means the same base weights. */
  open(model: string): Promise<{ inspector: InspectedModel; tokenizer: Tokenizer; sharesWeights: boolean }>;
}

export interface OperationOptions {
  readonly type: string;
  readonly name?: string | undefined;
}

/** The options of one type of analysis operation, and what is needed to check them at submission. */
export interface OperationDefinition<Options extends OperationOptions = OperationOptions> {
  readonly options: z.ZodType<Options>;
  /** Lists the case fields and earlier outputs that the operation needs. Both are checked at submission. */
  inputs?(options: Options): readonly (CaseField | OutputRef)[];
  /** True if the operation needs no cases, because it can get its texts from `sampleChats`. */
  readonly findsTexts?: boolean;
  /** The names of the outputs that later operations can take from this one's result. */
  readonly outputs?: readonly string[];
  /** Lists the other models that the operation opens, so that they are pinned at submission. */
  models?(options: Options): readonly string[];
  /** Validates the options at submission. A TunesmithError is reported at the operation's place in the spec. */
  check?(options: Options, checkContext: AnalysisValidationContext): void | Promise<void>;
}

export interface AnalysisOperation<Options extends OperationOptions = OperationOptions>
  extends OperationDefinition<Options> {
  run(options: Options, context: OperationContext): Promise<OperationResult>;
}

const nameSchema = z
  .string()
  .regex(/^[a-z][a-z0-9_-]{0,63}$/, "expected lower-case letters, digits, _ and -, starting with a letter.");

/** Builds an operation's options schema from the common keys `type` and `name`, and its own keys. */
export function operationOptions<Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  shape: Shape,
): z.ZodObject<{ type: z.ZodLiteral<Type>; name: z.ZodOptional<z.ZodString> } & Shape, z.core.$strict> {
  const name = nameSchema.optional().describe("The key of the operation's result. Defaults to its type");
  return z.strictObject({ type: z.literal(type), name, ...shape });
}

/** Defines an operation, inferring the options' type from its schema and keeping the schema's exact type. */
export function defineOperation<Schema extends z.ZodType<OperationOptions>>(
  operation: Omit<AnalysisOperation<z.output<Schema>>, "options"> & { readonly options: Schema },
): typeof operation {
  return operation;
}
