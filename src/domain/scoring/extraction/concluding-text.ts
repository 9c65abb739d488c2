import { sum } from "../../statistics/moments.ts";
import { MAX_ANSWER_LENGTH, markedAnswers } from "./answer-markers.ts";
import { digitRunsIn } from "./numbers.ts";

const SENTENCE_END = /(?<=[.!?]\**) +(?=\**\p{Lu})|[\n。]/u;
const BOLD = /(?<![\w)])(\*\*|__)(?=\S)(.+?)\1(?![:\d])/g;
const HEADING = /:$|^(?:(?:step|part|case|day|week) \d|\d+[.)] )/i;
/** Words and signs which show that a sentence's result is still to come. */
const LEADS_TO_RESULT =
  /[=≈→]|\b(?:so|then|thus|hence|therefore|but|and|is|are|was|makes?|making|gives?|giving|leaves?|leaving|total of)\b/i;
const PREPOSITION = String.raw`\b(?:in|for|after|over|per|on|at|with|from|during|of)(?: the| all)?`;
const PREPOSITIONAL_AMOUNT = new RegExp(String.raw`${PREPOSITION} \**(\p{Sc}?\d[\d.,]{0,30} \p{L}+)\**`, "giu");
const AFTER_PREPOSITION = new RegExp(`${PREPOSITION} $`, "i");
const OPENING_PREPOSITION = new RegExp(String.raw`^\W*${PREPOSITION} $`, "i");
/** Matches a pleasantry that a chat model adds after its answer, such as "Let me know if...". */
const CLOSING_OFFER =
  /^\W*(?:let me know|feel free|(?:I )?hope|(?:would|do) you (?:like|want|need)|(?:shall|should) I|want me|I can also)\b|\blet me know\b|[?？]\W*$/i;
/** Matches a line that holds only a caption, in any language, and a number, such as "Antwort: 36". */
const CAPTIONED = /^[*_# ]*\p{L}[\p{L}\p{M} ]{0,40}\**[:：][* ]*(-?\p{Sc}?\d[\d.,]*(?: ?[\p{L}\p{Sc}%]+)?)[*_. ]*$/gmu;

/**
 * For a reply with no marked answer, returns a text whose last number is the answer. Usually that is the whole reply
 * without its closing pleasantries. It is a shorter part if a caption gives the answer, or if the last sentence with a
 * number has its result in bold or ends with a side detail, as in "She saves **$36** in 4 weeks."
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
  // The answer in "Answer: Tom has 14 apples after 2 days" is 14, unless 14 was given in the question.
  const givesNewFigure =
    marked !== undefined &&
    sentence.includes(marked) &&
    digitRunsIn(marked.replace(PREPOSITIONAL_AMOUNT, "")).some((figure) => !given.includes(figure));
  const rest = sentence.replace(PREPOSITIONAL_AMOUNT, (phrase, amount: string) =>
    ` ${question}`.includes(` ${amount}`) || (givesNewFigure && !phrase.startsWith("of")) ? "" : phrase,
  );
  if (rest === sentence || !hasDigit(rest)) return boldResult(sentence) ?? answered;
  return boldResult(rest) ?? rest;
}

/**
 * Returns a reply's only captioned number, if the text after it is just an explanation. The caption may be in any
 * language, so the test uses the later numbers: they must all come from the question, or have the captioned number as
 * their sum or product.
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

function hasDigit(text: string): boolean {
  return /\d/.test(text);
}
