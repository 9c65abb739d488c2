import { z } from "zod";
import type { Message, ToolCall } from "../../chat/message.ts";
import type { PinnedChatModel } from "../../models/pinned-model.ts";
import type { JsonSchema, JsonSchemaChecker, RunInPool } from "../../offloading.ts";
import type { SamplingSettings } from "../../runs/spec.ts";
import type { CorpusMetric } from "../../statistics/corpus.ts";
import type { Score } from "../score.ts";

/** The input of a scorer: a model's reply, its prompt and its dataset row. The reasoning is left out on purpose. */
export interface Answer {
  /** The messages that the model was sent. */
  readonly input: readonly Message[];
  readonly output: string;
  /** The accepted answers, of which any one may match. Empty when the row has no target. */
  readonly targets: readonly string[];
  /** The calls that the reply makes. Absent if the model was offered no tools and called none. */
  readonly tool_calls?: readonly ToolCall[];
  /** The calls that the row's own reply makes, if it makes any. */
  readonly target_calls?: readonly ToolCall[];
  /** A multiple-choice question's options, in the order shown: the first is A. */
  readonly choices: readonly string[];
  /** The dataset row's values, by column name. */
  readonly values: Readonly<Record<string, unknown>>;
}

export type Scorer = (answer: Answer, signal: AbortSignal) => Score | Promise<Score>;

export interface JudgeRequest {
  readonly model: string;
  readonly messages: readonly Message[];
  readonly generation: SamplingSettings;
  /** The index among repeated judgments of one reply. Each index has its own seed and its own cache entry. */
  readonly draw: number;
}

export interface ScorerServices {
  /** The scorer functions that the user wrote, by name. */
  readonly customScorers?: ReadonlyMap<string, (answer: Answer, signal: AbortSignal) => unknown>;
  readonly runInPool: RunInPool;
  readonly checkJson: JsonSchemaChecker;
  /** Calls a judge model, and returns its reply without the reasoning. */
  judge(request: JudgeRequest, signal: AbortSignal): Promise<{ text: string; truncated: boolean; cost: number | null }>;
  /** Whether a judge model is chat-only, and so cannot be used with `logprobs`. */
  onlyChats(judge: string): Promise<boolean>;
  /** Scores an answer with a program that the config declares under `commands`. */
  command(name: string, answer: Answer, signal: AbortSignal): Promise<Score>;
  /** The log-probability of each reply token and the stop token, under `judge` or else the model being scored. */
  logprobs(input: readonly Message[], reply: string, signal: AbortSignal, judge?: string): Promise<readonly number[]>;
}

/** What a scorer's options are checked against when a run is submitted. */
export interface ScorerValidationContext {
  /** The scorer's path in the spec, for error messages. */
  readonly where: string;
  /** The model whose replies are scored, if there is one. */
  readonly subject?: PinnedChatModel;
  /** The dataset's column names, if they are known. */
  readonly columns?: readonly string[];
  /** The names of the programs under `commands` in the config. */
  readonly commands: readonly string[];
  warn(warning: string): void;
  checkJsonSchema(schema: JsonSchema, where: string): Promise<void>;
  /** Adds a judge to the run's pinned models. `ScorerServices.judge` can call only pinned models. */
  pinJudge(model: string, where: string): Promise<PinnedChatModel>;
}

/** The range of a scorer's values, and the lowest value that counts as a pass. */
export interface ScorerValueRange {
  readonly min: number;
  readonly max: number;
  /** Null when no value is a pass or a fail, as with a log-probability. */
  readonly pass: number | null;
}

export const PASS_OR_FAIL: ScorerValueRange = { min: 0, max: 1, pass: 1 };

export interface ScorerDefinition<Schema extends z.ZodType = z.ZodType> {
  /** A schema made with `scorerOptions`. */
  readonly options: Schema;
  /** Whether the scorer needs a target. If so, blank targets are dropped, and a row without any is left unscored. */
  needsTarget(options: z.output<Schema>): boolean;
  /** Whether the calls that a row expects are a target too. The scorer then gets their JSON in place of any text. */
  readonly readsToolCalls?: true;
  /** How the rows' `counts` become the score of a run. Without it, that is the mean of the rows' values. */
  readonly corpus?: CorpusMetric;
  /** The range of the scores, which is `PASS_OR_FAIL` by default. */
  scale?(options: z.output<Schema>): ScorerValueRange;
  /** Validates what the schema cannot, such as model names, at submission and before any call is paid for. */
  check?(options: z.output<Schema>, context: ScorerValidationContext): void | Promise<void>;
  create(options: z.output<Schema>, services: ScorerServices): Scorer;
}

/** Infers the type of `options` in a definition's methods. */
export function defineScorer<Schema extends z.ZodType>(definition: ScorerDefinition<Schema>): ScorerDefinition<Schema> {
  return definition;
}

export const scorerNameSchema = z
  .string()
  .regex(/^[A-Za-z][\w-]{0,63}$/, "start with a letter, and use up to 64 letters, digits, _ and -.");

const nameSchema = scorerNameSchema.optional().describe("The score's name in results. By default the type");

/** Builds the schema of a scorer's options: `{type, name?, ...shape}`. */
export function scorerOptions<Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  return z.strictObject({ type: z.literal(type), name: nameSchema, ...shape });
}

export const timeLimitSchema = z.int().min(1).max(10_000).default(1000).describe("The time allowed for one reply");
