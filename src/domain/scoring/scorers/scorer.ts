import { z } from "zod";
import type { Message } from "../../chat/message.ts";
import type { PinnedChatModel } from "../../models/pinned-model.ts";
import type { CheckJson, JsonSchema, RunInPool } from "../../offloading.ts";
import type { Generation } from "../../runs/spec.ts";
import type { Score } from "../score.ts";

/** What a scorer may read. The model's reasoning is left out on purpose. */
export interface Answer {
  /** The messages that the model was sent. */
  readonly input: readonly Message[];
  readonly output: string;
  /** Any of them may match. Empty when the row has none. */
  readonly targets: readonly string[];
  /** A multiple-choice question's options, in the order shown: the first is A. */
  readonly choices: readonly string[];
  /** The row's columns. */
  readonly values: Readonly<Record<string, unknown>>;
}

export type Scorer = (answer: Answer, signal: AbortSignal) => Score | Promise<Score>;

export interface JudgeRequest {
  readonly model: string;
  readonly messages: readonly Message[];
  readonly generation: Generation;
  /** Which of several judgments of the same thing. Each has its own seed and its own place in the cache. */
  readonly draw: number;
}

/** What scorers need from outside the domain. */
export interface ScorerServices {
  /** The functions of a project eval's module, by name. */
  readonly customScorers?: ReadonlyMap<string, (answer: Answer, signal: AbortSignal) => unknown>;
  readonly runInPool: RunInPool;
  readonly checkJson: CheckJson;
  /** A model's reply, without its reasoning. */
  judge(request: JudgeRequest, signal: AbortSignal): Promise<{ text: string; truncated: boolean; cost: number | null }>;
  /** Whether a judge is out of reach of `logprobs`. */
  onlyChats(judge: string): Promise<boolean>;
  /** Asks a program that the config declares. */
  command(name: string, answer: Answer, signal: AbortSignal): Promise<Score>;
  /** Of each token of a reply, its end included, under a pinned judge or else the model that is being scored. */
  logprobs(input: readonly Message[], reply: string, signal: AbortSignal, judge?: string): Promise<readonly number[]>;
}

/** What a scorer's options are checked against when a run is submitted. */
export interface ScorerCheckContext extends Pick<ScorerServices, "customScorers"> {
  /** The scorer's place in the spec, for errors. */
  readonly where: string;
  /** The model whose replies are scored, if there is one. */
  readonly subject?: PinnedChatModel;
  /** The dataset's, if they are known. */
  readonly columns?: readonly string[];
  /** The names of the programs that the config declares. */
  readonly commands: readonly string[];
  warn(warning: string): void;
  checkJsonSchema(schema: JsonSchema, where: string): Promise<void>;
  /** Adds a model to the run's. `ScorerTools.judge` can ask only those. */
  pinJudge(model: string, where: string): Promise<PinnedChatModel>;
}

/** The values that a scorer gives, and the lowest that counts as a pass. */
export interface ScoreScale {
  readonly min: number;
  readonly max: number;
  /** Null when no value is a pass or a fail, as with a log-probability. */
  readonly pass: number | null;
}

export const PASS_OR_FAIL: ScoreScale = { min: 0, max: 1, pass: 1 };

export interface ScorerDefinition<Schema extends z.ZodType = z.ZodType> {
  /** From `scorerOptions`. */
  readonly options: Schema;
  /** If so, the scorer is only called with targets that are not blank, and a row without one is left unscored. */
  needsTarget(options: z.output<Schema>): boolean;
  scale(options: z.output<Schema>): ScoreScale;
  /** Throws for what the schema cannot know to be wrong, before any sample is paid for. */
  check?(options: z.output<Schema>, preflight: ScorerCheckContext): void | Promise<void>;
  create(options: z.output<Schema>, tools: ScorerServices): Scorer;
}

/** Infers the type of `options` in a definition's methods. */
export function defineScorer<Schema extends z.ZodType>(definition: ScorerDefinition<Schema>): ScorerDefinition<Schema> {
  return definition;
}

const nameSchema = z
  .string()
  .regex(/^[A-Za-z][\w-]{0,63}$/, "start with a letter, and use up to 64 letters, digits, _ and -.")
  .optional()
  .describe("The score's name in results. By default the type");

/** The schema of `{type, name?, ...shape}`. */
export function scorerOptions<Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  return z.strictObject({ type: z.literal(type), name: nameSchema, ...shape });
}

export const timeLimitSchema = z.int().min(1).max(10_000).default(1000).describe("The time allowed for one reply");
