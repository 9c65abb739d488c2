import { MAX_ANSWER_LENGTH, markedAnswers } from "../extraction/answer-markers.ts";
import { lastQuestion, trimInventedQuestions } from "../extraction/invented-questions.ts";
import { rulesOut } from "../extraction/negation.ts";
import { defineScorer, scorerOptions } from "./scorer.ts";

const ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

/** Matches a choice letter, but not the first letter of "A dog", "I think", "B is wrong", "e.g." or "B-52". */
const LETTER = String.raw`(?![ai] +(?!(?:and|or|because|since|as)\b)[\p{L}\d])[a-z](?![\p{L}\d]|\)? is | isn['’]t| can(?:not|['’]t) be (?:right|correct)|[-.'’][\p{L}\d])`;
const OPTION = String.raw`(?:(?:option|choice|letter) )?[([]? ?${LETTER}[)\]]?`;
const LEADING_OPTIONS = new RegExp(`^${OPTION}(?:(?: ?[,/&] ?|,? (?:and|or) )${OPTION})*`, "iu");
const LABELLED_LINE = /^(?:(?:option|choice) )?[([]?([a-z])(?:[)\]]|[.:](?!\S)| - |$)/i;
const ENDORSED =
  /(?<!\b[A-Z]\)? (?:or|and) \(?)\b([A-Z])\)? is (?:the )?(?:correct|right|best)\b|\b(?:choose|pick|select|go with) (?:option )?\(?([A-Z])\b(?!\)? or \(?[A-Z]\b)/g;
/** Matches a caption such as "Antwort:" or "答案:", but not an option's label such as "Option A:". */
const CAPTION = /(?<![\p{L}\p{M}])([\p{L}\p{M}][\p{L}\p{M} ]{1,40})(?<!\b[A-Z] ?) ?: ?/gu;
const BARE_LETTER = /^[([]?([a-z])[)\]]?[.!。।]?$/i;
const LETTER_AND_MORE = /^[([]?([A-Z])(?:[)\],。]|\. | ?\(| - )(?!.*\b[A-Z]\b)/;

export const choice = defineScorer({
  options: scorerOptions("choice", {}),
  needsTarget: () => true,
  create:
    () =>
    ({ input, output, targets, choices }) => {
      const wanted = targets.flatMap((target) => leadingChoice(target, choices) ?? []);
      if (wanted.length === 0) return { value: null, reason: "The target is not the letter or the text of a choice." };
      const given = extractChoice(trimInventedQuestions(output, lastQuestion(input)), choices);
      if (given === null) return { value: 0, extracted: null, reason: "The reply names no choice." };
      return { value: Number(wanted.includes(given)), extracted: given };
    },
});

function extractChoice(reply: string, choices: readonly string[]): string | null {
  for (const answer of markedAnswers(reply)) {
    const letters = leadingChoice(answer, choices);
    if (letters) return letters;
  }
  const lines = reply.trim().split("\n").map(stripFormatting);
  const text = lines.join("\n");
  // A reply that labels or mentions several options is only discussing them, so exactly one letter must be found.
  const only = (found: readonly (string | undefined)[]): string | null => {
    const letters = validLetters(found, choices);
    return letters?.length === 1 ? letters : null;
  };
  const captioned = captionedTexts(reply);
  const spelled = captioned.map((answer) => ALPHABET[indexOfChoiceText(answer, choices)]);
  const endorsed = Array.from(text.matchAll(ENDORSED)).filter(({ index }) => !rulesOut(text.slice(0, index)));
  return (
    only(endorsed.map((match) => match[1] ?? match[2])) ??
    only(captioned.map((answer) => (BARE_LETTER.exec(answer) ?? LETTER_AND_MORE.exec(answer))?.[1])) ??
    (lines.length === 1 ? leadingChoice(text, choices) : only(lines.map((line) => LABELLED_LINE.exec(line)?.[1]))) ??
    only(spelled)
  );
}

/** The text after each caption, in any language. When a caption is repeated, only the last use counts. */
function captionedTexts(reply: string): string[] {
  const lines = reply.split("\n").map((line) => stripFormatting(line.slice(-MAX_ANSWER_LENGTH)));
  const texts = new Map<string, string>();
  for (const [at, line] of lines.entries()) {
    for (const { 0: whole, 1: caption = "", index } of line.matchAll(CAPTION)) {
      const text = line.slice(index + whole.length);
      const opensList = !BARE_LETTER.test(text) && LABELLED_LINE.test(lines[at + 1] ?? "");
      if (!opensList && !rulesOut(line.slice(0, index) + caption)) texts.set(caption.toLowerCase(), text);
    }
  }
  return Array.from(texts.values());
}

/** The letters that a text opens with, as "A" or "A,C", or the letter of the choice that it spells out. */
function leadingChoice(text: string, choices: readonly string[]): string | null {
  const plain = stripFormatting(text);
  const opening = LEADING_OPTIONS.exec(plain)?.[0] ?? "";
  const letters = validLetters(opening.match(/\b[a-z]\b/gi) ?? [], choices);
  if (letters && comparableText(opening) === comparableText(plain)) return letters;
  // A match with a choice's full text takes priority over a leading letter, for choices such as "B cells".
  return ALPHABET[indexOfChoiceText(plain, choices)] ?? letters;
}

function indexOfChoiceText(text: string, choices: readonly string[]): number {
  return choices.findIndex((option) => comparableText(stripFormatting(option)) === comparableText(text));
}

/** Sorts the letters and joins them with commas. Null if there are none, or if one is beyond the last choice. */
function validLetters(found: readonly (string | undefined)[], choices: readonly string[]): string | null {
  const letters = Array.from(new Set(found.flatMap((letter) => letter?.toUpperCase() ?? []))).sort();
  const labels = ALPHABET.slice(0, choices.length || undefined);
  return letters.length > 0 && letters.every((letter) => labels.includes(letter)) ? letters.join(",") : null;
}

function stripFormatting(text: string): string {
  return text
    .slice(0, MAX_ANSWER_LENGTH)
    .normalize("NFKC")
    .replace(
      /\\(?:text|math|boxed)[a-z]*|\\[()[\]]|<\/?(?:b|i|em|strong)>|[*_`${}"“”<>]|(?<!\p{L})['‘]|['’](?!\p{L})/gu,
      "",
    )
    .replace(/\s+/g, " ")
    .trim();
}

function comparableText(text: string): string {
  return text.toLowerCase().replace(/[.!。]$/, "");
}
