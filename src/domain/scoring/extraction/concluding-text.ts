import { sum } from "../../statistics/moments.ts";
import { MAX_ANSWER_LENGTH, markedAnswers } from "./answer-markers.ts";
import { digitRunsIn } from "./numbers.ts";

const SENTENCE_END = /(?<=[.!?]\**) +(?=\**\p{Lu})|[\n。]/u;
const BOLD = /(?<![\w)])(\*\*|__)(?=\S)(.+?)\1(?![:\d])/g;
const HEADING = /:$|^(?:(?:step|part|case|day|week) \d|\d+[.)] )/i;
/** After these, the sentence goes on to its result. */
const LEADS_TO_RESULT =
  /[=≈→]|\b(?:so|then|thus|hence|therefore|but|and|is|are|was|makes?|making|gives?|giving|leaves?|leaving|total of)\b/i;
const PREPOSITION = String.raw`\b(?:in|for|after|over|per|on|at|with|from|during|of)(?: the| all)?`;
const PREPOSITIONAL_AMOUNT = new RegExp(String.raw`${PREPOSITION} \**(\p{Sc}?\d[\d.,]{0,30} \p{L}+)\**`, "giu");
const AFTER_PREPOSITION = new RegExp(`${PREPOSITION} $`, "i");
const OPENING_PREPOSITION = new RegExp(String.raw`^\W*${PREPOSITION} $`, "i");
/** What a chat model adds once it has answered. */
const CLOSING_OFFER =
  /^\W*(?:let me know|feel free|(?:I )?hope|(?:would|do) you (?:like|want|need)|(?:shall|should) I|want me|I can also)\b|\blet me know\b|[?？]\W*$/i;
/** A line that is a caption in any language and a number, as in "Antwort: 36". */
const CAPTIONED = /^[*_# ]*\p{L}[\p{L}\p{M} ]{0,40}\**[:：][* ]*(-?\p{Sc}?\d[\d.,]*(?: ?[\p{L}\p{Sc}%]+)?)[*_. ]*$/gmu;

/**
 * The part of a reply that ends in its answer, where no marker is directly followed by one. That is all of it but for
 * closing offers, unless a caption gives the answer, or its last sentence with a number stresses an earlier one or ends
 * on a circumstance: "She saves **$36** in 4 weeks."
 */
export function concludingText(reply: string, question: string): string {
  const tail = reply.slice(-MAX_ANSWER_LENGTH);
  const sentences = tail.split(SENTENCE_END).filter(hasDigit);
  const at = sentences.findLastIndex((each) => !CLOSING_OFFER.test(each));
  const sentence = sentences.at(at) ?? "";
  const offer = at < 0 ? undefined : sentences[at + 1];
  const answered = offer ? tail.slice(0, tail.lastIndexOf(offer)) : tail;
  const captioned = captionedAnswer(answered, question);
  if (captioned) return captioned;

  const [marked] = markedAnswers(tail);
  const given = digitRunsIn(question);
  // "Answer: Tom has 14 apples after 2 days" gives 14, unless that came from the question.
  const givesNewFigure =
    marked !== undefined &&
    sentence.includes(marked) &&
    digitRunsIn(marked.replace(PREPOSITIONAL_AMOUNT, "")).some((figure) => !given.includes(figure));
  const rest = sentence.replace(PREPOSITIONAL_AMOUNT, (phrase, amount: string) =>
    states(question, amount) || (givesNewFigure && !phrase.startsWith("of")) ? "" : phrase,
  );
  if (rest === sentence || !hasDigit(rest)) return boldResult(sentence) ?? answered;
  return boldResult(rest) ?? rest;
}

/**
 * The only number under a caption, if what follows just explains it. The caption's words cannot tell, since they may be
 * in any language, so the later figures must all come from the question, or else add or multiply up to the number.
 */
function captionedAnswer(text: string, question: string): string | undefined {
  const [line, another] = text.matchAll(CAPTIONED);
  if (!line || another) return undefined;
  const { 0: whole, 1: answer = "", index } = line;
  const after = text.slice(index + whole.length);
  const [given, later, [figure = ""]] = [digitRunsIn(question), digitRunsIn(after), digitRunsIn(answer)];
  if (later.length === 0 || given.includes(figure) || LEADS_TO_RESULT.test(after)) return undefined;
  const values = later.filter((each) => !given.includes(each)).map(Number);
  const makeIt = [sum(values), values.reduce((a, b) => a * b, 1)].includes(Number(figure));
  return values.length === 0 || (values.length === later.length && makeIt) ? answer : undefined;
}

function boldResult(sentence: string): string | undefined {
  const spans = Array.from(sentence.matchAll(BOLD), ({ 0: whole, 2: text = "", index }) => ({
    text,
    before: sentence.slice(0, index),
    after: sentence.slice(index + whole.length),
  })).filter(({ text, before }) => hasDigit(text) && !HEADING.test(text) && !OPENING_PREPOSITION.test(before));
  const leadsOn = ({ after }: { after: string }): boolean => LEADS_TO_RESULT.test(/^.*\d/.exec(after)?.[0] ?? "");
  const results = spans.filter((span) => !leadsOn(span));
  return (results.findLast(({ before }) => !AFTER_PREPOSITION.test(before)) ?? results.at(-1))?.text;
}

function states(question: string, amount: string): boolean {
  return ` ${question}`.includes(` ${amount}`);
}

function hasDigit(text: string): boolean {
  return /\d/.test(text);
}
