import { groupBy } from "../../collections.ts";
import type { Prediction } from "../predictor.ts";
import { FieldChain, type LikelySpan, SCORES_PER_FIELD } from "./crf.ts";
import type { Steps } from "./steps.ts";
import type { TaggedField } from "./values.ts";
import { CONVERSIONS } from "./values.ts";
import { type SplitText, textOfSpan, withoutOverlaps } from "./words.ts";

/** Writing a value raises the expected F1 if its probability is above half of that F1, which is taken to be 0.8. */
const THRESHOLD = 0.4;
/** Less likely spans are not listed. */
const FLOOR = 0.01;
const FLOOR_IF_REQUIRED = 0.0002;

/** A classifier's label for a row that has no value for its field. */
export const ABSENT = "absent";

export interface FoundValue extends LikelySpan {
  readonly json: string;
  /** Whether the value is unlikely, and was chosen only because the field must have one. */
  readonly isGuess: boolean;
}

/** Chooses each field's values from the words' scores. */
export function* decode(
  scores: Float32Array,
  source: SplitText,
  fields: readonly TaggedField[],
): Steps<FoundValue[][]> {
  const values: FoundValue[][] = [];
  for (const [index, field] of fields.entries()) {
    const chain = new FieldChain(scores, SCORES_PER_FIELD * fields.length, SCORES_PER_FIELD * index, field.isList);
    values.push(chooseValues(chain, source, field));
    yield;
  }
  return values;
}

function chooseValues(chain: FieldChain, source: SplitText, field: TaggedField): FoundValue[] {
  const { conversion, isList, isRequired } = field;
  const likely = chain.likelySpans(isRequired && !isList ? FLOOR_IF_REQUIRED : FLOOR).flatMap((span): FoundValue[] => {
    const value = CONVERSIONS[conversion](textOfSpan(source, span));
    return value === undefined ? [] : [{ ...span, json: JSON.stringify(value), isGuess: false }];
  });
  const ranked = (isList ? likely : sumByValue(likely)).sort((a, b) => b.probability - a.probability);
  const chosen = ranked.slice(0, isList ? undefined : 1).filter(({ probability }) => probability >= THRESHOLD);
  if (chosen.length === 0 && isRequired) return ranked.slice(0, 1).map((value) => ({ ...value, isGuess: true }));
  return withoutOverlaps(chosen, source).sort((a, b) => a.first - b.first);
}

/** Returns the likeliest value of a classified field as JSON, or undefined if it is better to write none. */
export function chooseLabel(prediction: Prediction | undefined): string | undefined {
  const [best, second] = prediction?.probabilities ?? [];
  if (best?.label !== ABSENT) return best?.label;
  return second && second.probability >= THRESHOLD ? second.label : undefined;
}

/** A value that is in the text twice is as likely as its two spans together. */
function sumByValue(values: readonly FoundValue[]): FoundValue[] {
  return Array.from(groupBy(values, ({ json }) => json).values(), (same) => ({
    ...(same[0] as FoundValue),
    probability: same.reduce((sum, { probability }) => sum + probability, 0),
  }));
}
