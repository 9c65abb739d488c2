import { LRUCache } from "lru-cache";
import { getOrCreate } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { ToolCallConstraint } from "../../../domain/models/constraint.ts";
import { tagsIn } from "../../../domain/models/renderers/jinja/sample-replies.ts";
import type { JsonSchema } from "../../../domain/offloading.ts";
import type { SampleRequest } from "../../../ports/sampler.ts";
import { jsonValue } from "./json-grammar.ts";
import type { JsonShape } from "./json-shape.ts";
import { readSchemas } from "./read-schema.ts";
import { bytesOf, deferred, END, either, type GrammarState, literal, oneOf, shortestFirst } from "./state.ts";
import type { Vocabulary } from "./vocabulary.ts";

export const [THINK_OPEN, THINK_CLOSE] = ["<think>", "</think>"];
/** Reasoning must leave half of `maxTokens` for the answer, and at least this many, besides those of the shortest reply. */
const MIN_ANSWER_TOKENS = 64;

/** The requests of a run share their schemas, so those are read once. */
const shapes = new LRUCache<string, JsonShape[]>({ max: 8 });

type Constraint = NonNullable<SampleRequest["constraint"]>;
const CONSTRAINT_NAMES: Record<Constraint["type"], string> = {
  json: "JSON schema",
  labels: "labels",
  tool_calls: "tools",
};

/** The grammar of a whole reply: what its format puts first, any reasoning, the answer, and a stop. */
export interface ReplyGrammar {
  readonly vocabulary: Vocabulary;
  readonly start: GrammarState;
  readonly startWithoutReasoning: GrammarState;
  /** The tokens that end the reasoning when only `answerTokens` are left. */
  readonly endOfReasoning: readonly number[];
  readonly answerTokens: number;
  /** Symbols that must not appear in free text, because the reply would be split there when it is parsed. */
  readonly banned: { readonly inReasoning: readonly string[]; readonly inAnswer: readonly string[] };
  /** Set if the reply is free until it has `tag` outside its reasoning. `start` then begins with that tag. */
  readonly freeUntil?: { readonly tag: string; readonly isBanned: boolean; readonly startsInReasoning: boolean };
}

/** Throws `invalid_request` if no reply can meet the constraint within the request's `maxTokens`. */
export function replyGrammar(
  constraint: Constraint,
  { stop, maxTokens, replyOpening = { lead: "" } }: Pick<SampleRequest, "stop" | "maxTokens" | "replyOpening">,
  vocabulary: Vocabulary,
): ReplyGrammar {
  const stops = stop.flatMap(
    (each) => (typeof each === "string" ? vocabulary.symbolsOf(each) : vocabulary.symbols[each]) || [],
  );
  if (stops.length === 0) throw new TunesmithError("invalid_request", "A constrained reply needs a stop to end with.");
  const anyStop = oneOf(
    stops.map((symbols) => ({ symbols })),
    () => END,
  );
  const end: GrammarState = { ending: anyStop.ending, isDecided: true, next: (symbol) => anyStop.next(symbol) };
  const answer = answerState(constraint, end, vocabulary);
  const close = vocabulary.symbolsOf(THINK_CLOSE);
  const calls = constraint.type === "tool_calls" ? constraint : undefined;
  const banned = {
    inReasoning: [...stops, THINK_OPEN, ...(close === THINK_CLOSE ? [] : [THINK_CLOSE])],
    inAnswer: [THINK_CLOSE, "<tool_call>", ...(calls ? tagsIn(calls.format.open + calls.format.close) : [])],
  };
  if (calls?.otherwise === "text") {
    const freeUntil = {
      tag: vocabulary.symbolsOf(calls.format.tag!),
      isBanned: calls.tools.length === 0,
      startsInReasoning: replyOpening.reasoning?.open === "",
    };
    const noReasoning = { startWithoutReasoning: answer, endOfReasoning: [], answerTokens: maxTokens };
    return { vocabulary, start: answer, ...noReasoning, banned, freeUntil };
  }
  const direct = literal(vocabulary.symbolsOf(replyOpening.lead), answer);

  const fewest = vocabulary.fewestTokens(direct.ending)?.length;
  if (fewest === undefined) {
    throw new TunesmithError("invalid_request", "The labels or schema hold a character that this model cannot write.");
  }
  if (fewest > maxTokens) {
    throw new TunesmithError(
      "invalid_request",
      `The shortest reply that fits the ${CONSTRAINT_NAMES[constraint.type]} takes ${fewest} tokens, ` +
        `and there is room for ${maxTokens}. Raise max_tokens, or shorten a prompt that fills the model's context.`,
    );
  }

  const answerTokens = fewest + Math.max(MIN_ANSWER_TOKENS, maxTokens / 2);
  const block = maxTokens > answerTokens ? replyOpening.reasoning : undefined;
  const gaps = block?.gaps.map((gap) => literal(vocabulary.symbolsOf(gap), answer)) ?? [];
  return {
    vocabulary,
    start: block ? either([direct, literal(vocabulary.symbolsOf(block.open), reasoning(close, either(gaps)))]) : direct,
    startWithoutReasoning: direct,
    endOfReasoning: vocabulary.fewestTokens(`\n${close}`) ?? [],
    answerTokens,
    banned,
  };
}

function answerState(constraint: Constraint, rest: GrammarState, vocabulary: Vocabulary): GrammarState {
  if (constraint.type === "json") return jsonValue(shapesOf([constraint.schema])[0]!, rest);
  if (constraint.type === "tool_calls") {
    const { otherwise } = constraint;
    const calls = toolCalls(constraint, rest, vocabulary);
    return typeof otherwise === "object" ? either([calls, jsonValue(shapesOf([otherwise])[0]!, rest)]) : calls;
  }
  const labels = Array.from(new Set(constraint.labels), (label) => ({ symbols: bytesOf(label) }));
  if (labels.length === 0) throw new TunesmithError("invalid_request", "A constraint needs at least one label.");
  return oneOf(shortestFirst(labels), () => rest);
}

function toolCalls(constraint: ToolCallConstraint, rest: GrammarState, vocabulary: Vocabulary): GrammarState {
  const { tools, format, otherwise } = constraint;
  if (tools.length === 0) return rest;
  const text = (written: string, next: GrammarState): GrammarState => literal(vocabulary.symbolsOf(written), next);
  const argumentShapes = shapesOf(tools.map(({ schema }) => schema));
  const names = tools
    .map(({ name }, i) => ({ symbols: bytesOf(JSON.stringify(name).slice(1, -1)), shape: argumentShapes[i]! }))
    .sort((a, b) => a.symbols.length + a.shape.shortest!.length - b.symbols.length - b.shape.shortest!.length);
  const last = text(format.close, rest);
  const { between } = format;
  const afterCall = between === undefined ? last : deferred(last.ending, () => either([last, text(between, call)]));
  const call: GrammarState = oneOf(names, ({ shape }) => text(format.afterName, jsonValue(shape, afterCall)));
  return text(otherwise === "text" ? format.open.trimStart() : format.open, call);
}

function shapesOf(schemas: readonly JsonSchema[]): JsonShape[] {
  return getOrCreate(shapes, JSON.stringify(schemas), () => readSchemas(schemas));
}

/** Any bytes up to `close`, whose first symbol does not occur in it again. */
function reasoning(close: string, rest: GrammarState): GrammarState {
  const after = (matched: number): GrammarState => ({
    ending: close.slice(matched) + rest.ending,
    textRoom: Infinity,
    isReasoning: true,
    next(symbol) {
      if (symbol === close.charCodeAt(matched)) return states[matched + 1] ?? rest;
      return symbol > 0xff ? undefined : states[symbol === close.charCodeAt(0) ? 1 : 0];
    },
  });
  const states = Array.from(close, (_, matched) => after(matched));
  return states[0]!;
}
