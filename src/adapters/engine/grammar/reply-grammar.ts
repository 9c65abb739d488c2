import { LRUCache } from "lru-cache";
import { getOrCreate } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import type { ReplyConstraint } from "../../../domain/models/constraint.ts";
import type { SampleRequest } from "../../../ports/sampler.ts";
import { jsonValue } from "./json-grammar.ts";
import type { JsonShape } from "./json-shape.ts";
import { readSchema } from "./read-schema.ts";
import { bytesOf, END, either, type GrammarState, literal, oneOf, shortestFirst } from "./state.ts";
import type { Vocabulary } from "./vocabulary.ts";

const [THINK_OPEN, THINK_CLOSE] = ["<think>", "</think>"];
/** Reasoning must leave half of `maxTokens` for the answer, and at least this many, besides those of the shortest reply. */
const MIN_ANSWER_TOKENS = 64;

/** The requests of a run share one schema, so it is read once. */
const shapes = new LRUCache<string, JsonShape>({ max: 8 });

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
}

/** Throws `invalid_request` if no reply can meet the constraint within the request's `maxTokens`. */
export function replyGrammar(
  constraint: ReplyConstraint,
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
  const answer = answerState(constraint, {
    ending: anyStop.ending,
    isDecided: true,
    next: (symbol) => anyStop.next(symbol),
  });
  const direct = literal(vocabulary.symbolsOf(replyOpening.lead), answer);

  const fewest = vocabulary.fewestTokens(direct.ending)?.length;
  if (fewest === undefined) {
    throw new TunesmithError("invalid_request", "The labels or schema hold a character that this model cannot write.");
  }
  if (fewest > maxTokens) {
    throw new TunesmithError(
      "invalid_request",
      `The shortest reply that fits the ${constraint.type === "json" ? "JSON schema" : "labels"} takes ${fewest} tokens, ` +
        `and there is room for ${maxTokens}. Raise max_tokens, or shorten a prompt that fills the model's context.`,
    );
  }

  const answerTokens = fewest + Math.max(MIN_ANSWER_TOKENS, maxTokens / 2);
  const close = vocabulary.symbolsOf(THINK_CLOSE);
  const block = maxTokens > answerTokens ? replyOpening.reasoning : undefined;
  const gaps = block?.gaps.map((gap) => literal(vocabulary.symbolsOf(gap), answer)) ?? [];
  return {
    vocabulary,
    start: block ? either([direct, literal(vocabulary.symbolsOf(block.open), reasoning(close, either(gaps)))]) : direct,
    startWithoutReasoning: direct,
    endOfReasoning: vocabulary.fewestTokens(`\n${close}`) ?? [],
    answerTokens,
    banned: {
      inReasoning: [...stops, THINK_OPEN, ...(close === THINK_CLOSE ? [] : [THINK_CLOSE])],
      inAnswer: [THINK_CLOSE, "<tool_call>"],
    },
  };
}

function answerState(constraint: ReplyConstraint, rest: GrammarState): GrammarState {
  if (constraint.type === "json") {
    const { schema } = constraint;
    return jsonValue(
      getOrCreate(shapes, JSON.stringify(schema), () => readSchema(schema)),
      rest,
    );
  }
  const labels = Array.from(new Set(constraint.labels), (label) => ({ symbols: bytesOf(label) }));
  if (labels.length === 0) throw new TunesmithError("invalid_request", "A constraint needs at least one label.");
  return oneOf(shortestFirst(labels), () => rest);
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
