import { z } from "zod";
import type { Tokenizer } from "../../chat/tokens.ts";
import type { Dataset } from "../../data/datasets/dataset.ts";
import { hasCode } from "../../errors.ts";
import type { Renderer, TokenizedExample } from "../../models/renderers/renderer.ts";
import type { AdaptedModule } from "../adapted-module.ts";
import type { Anatomy } from "../anatomy.ts";
import type { Case, CaseField } from "../case.ts";
import type { Figure } from "../figure.ts";
import type { Matrix, NdArray } from "../nd-array.ts";
import type { Probe, Trace } from "../probe.ts";

export type Tensors = Readonly<Record<string, NdArray>>;

/** The Inspector port, as operations see it. The run opens and closes it. */
export interface Inspection {
  readonly anatomy: Anatomy;
  run(probes: readonly Probe[], signal?: AbortSignal): Promise<Trace[]>;
  unembed(residuals: Matrix, options?: { readonly normalize?: boolean }, signal?: AbortSignal): Promise<Matrix>;
  logitDirections(tokens: readonly number[]): Promise<{ directions: Matrix; biases: NdArray }>;
  multiply(a: Matrix, b: Matrix, signal?: AbortSignal): Promise<Matrix>;
  adaptedModules(): Promise<AdaptedModule[]>;
}

/** Reading rejects with `not_found`. */
export interface Folder {
  read(file: string): Promise<Uint8Array>;
  /** A safetensors file, as float32. */
  readTensors(file: string): Promise<Tensors>;
}

/** Each write is atomic, and is still there when an interrupted operation starts again. */
export interface WritableFolder extends Folder {
  write(file: string, content: Uint8Array | string): Promise<void>;
  writeTensors(file: string, tensors: Tensors): Promise<void>;
}

export interface OperationResult {
  /** Small: it goes in the run's `result`, under the operation's name. */
  readonly summary: Readonly<Record<string, unknown>>;
  /** Plain JSON of any size. */
  readonly data?: unknown;
  readonly tensors?: Tensors;
  readonly figures: readonly Figure[];
  /** Those of the files that it wrote which users may download. */
  readonly files?: readonly string[];
}

/** What an operation before this one left, in this run or in an earlier one. */
export interface EarlierResult {
  readonly summary: OperationResult["summary"];
  readonly data: unknown;
  readonly tensors: Tensors;
  readonly folder: Folder;
}

/** Something that an earlier operation lists in its `outputs`. */
export interface OutputRef {
  /** Such as `direction` or `sae`. */
  readonly output: string;
  /** That operation's name, or `RUN/NAME`. By default the latest that gives the output, here or in the `from` run. */
  readonly from?: string | undefined;
}

/** Rows with their replies, as training reads them. */
export interface ChatSample {
  readonly dataset: Dataset;
  /** Whether this is the very dataset that the checkpoint was trained on. */
  readonly trainedOn: boolean;
  readonly chats: readonly { readonly where: string; readonly example: TokenizedExample }[];
}

/** What is known at submission, when no weights are loaded. */
export interface Preflight {
  /** The spec's name for the model. */
  readonly model: string;
  readonly cases: readonly Case[];
  readonly tokenizer: Tokenizer;
  /** A folder under `folders` in the config. Throws `invalid_spec` for any other name. */
  configured(name: string): Folder;
  /** From the spec's dataset, or else the training data of its model, or else of `other`. */
  sampleChats(other: string): Promise<ChatSample | undefined>;
  warn(message: string): void;
}

export interface OperationContext extends Preflight {
  /** The operation's own, which is its type unless the spec names it. */
  readonly name: string;
  readonly runId: string;
  readonly seed: number;
  readonly inspector: Inspection;
  readonly renderer: Renderer;
  readonly signal: AbortSignal;
  /** The operation's own files. */
  readonly folder: WritableFolder;
  progress(done: number, total: number): Promise<void>;
  /** One that `inputs` lists. */
  input(ref: OutputRef): Promise<EarlierResult>;
  /** One that `models` lists. It is closed when the operation ends. Only frozen weights can be shared. */
  open(model: string): Promise<{ inspector: Inspection; tokenizer: Tokenizer; sharesWeights: boolean }>;
}

export interface OperationOptions {
  readonly type: string;
  readonly name?: string | undefined;
}

export interface Operation<Options extends OperationOptions = OperationOptions> {
  readonly options: z.ZodType<Options>;
  /** Fields that every case must have, and outputs of earlier operations. Both are checked at submission. */
  inputs?(options: Options): readonly (CaseField | OutputRef)[];
  /** It needs no cases, as it can turn to `sampleChats`. */
  readonly findsTexts?: boolean;
  /** What later operations can take from its result. */
  readonly outputs?: readonly string[];
  /** Other models that it opens, which are pinned at submission. */
  models?(options: Options): readonly string[];
  /** Refuses with a TunesmithError, which is reported at the operation's place in the spec. */
  check?(options: Options, preflight: Preflight): void | Promise<void>;
  run(options: Options, context: OperationContext): Promise<OperationResult>;
}

const nameSchema = z
  .string()
  .regex(/^[a-z][a-z0-9_-]{0,63}$/, "expected lower-case letters, digits, _ and -, starting with a letter.");

/** An operation's options: `type`, `name`, and its own. */
export function operationOptions<Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  shape: Shape,
): z.ZodObject<{ type: z.ZodLiteral<Type>; name: z.ZodOptional<z.ZodString> } & Shape, z.core.$strict> {
  const name = nameSchema.optional().describe("The key of its result. Its type by default");
  return z.strictObject({ type: z.literal(type), name, ...shape });
}

/** Infers the options' type from their schema, which it keeps exact for the table's union. */
export function defineOperation<Schema extends z.ZodType<OperationOptions>>(
  operation: Omit<Operation<z.output<Schema>>, "options"> & { readonly options: Schema },
): typeof operation {
  return operation;
}

export function unlessMissing<T>(reading: Promise<T>): Promise<T | undefined> {
  return reading.catch((error: unknown) => (hasCode(error, "not_found") ? undefined : Promise.reject(error)));
}
