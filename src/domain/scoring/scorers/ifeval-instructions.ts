import { franc } from "franc";
import { z } from "zod";
import { escapeRegExp } from "../../chat/tokens.ts";

/** Published IFEval scores count with NLTK, so these functions imitate it, such as by taking "1." for a sentence. */

const ABBREVIATIONS = new Set(
  (
    "mr mrs ms dr prof st jr sr gen sen rep lt col inc corp co ltd vs ave ft a.m p.m u.s u.k u.n u.s.a d.c ph.d " +
    "jan feb aug sept oct nov dec"
  ).split(" "),
);

/** Words that show that an abbreviation or an ellipsis before them also ended a sentence. */
const OPENER = /^(?:The|This|These|There|It|He|They|I|In|If|But|Yet|So|When|While|However)\b/;

/** Matches a sentence-ending punctuation mark and any closing quotes or brackets, and captures the next word. */
const STOP = /[.?!](?![.?!])(?=[\s"')\]}*:;({[])["')\]}]*(?=(?!["')\]}])\s*(\S{1,12}))/g;

const LONGEST_ABBREVIATION = 12;

export function countSentences(text: string): number {
  const stops = [...text.matchAll(STOP)].filter(({ 0: stop, 1: next = "", index }) => {
    return !stop.startsWith(".") || periodEnds(text.slice(Math.max(0, index - LONGEST_ABBREVIATION), index), next);
  });
  return stops.length + 1;
}

function periodEnds(before: string, next: string): boolean {
  const word = /[^\s"()[\]{}*:;]*$/.exec(before)?.[0].toLowerCase() ?? "";
  if (word.endsWith(".") || ABBREVIATIONS.has(word)) return OPENER.test(next);
  if (/^\p{L}$/u.test(word)) return !/^[\p{L};:,]/u.test(next) || OPENER.test(next);
  if (/^-?\d[\d,.-]*$/.test(word)) return !/^[\p{Ll};:,]/u.test(next);
  return true;
}

export function countWords(text: string): number {
  return text.match(/[\p{L}\p{M}\p{N}_]+/gu)?.length ?? 0;
}

/** Counts all-capital words. A hyphenated word counts once, and a contraction twice: "DON'T" is "DO" and "N'T". */
export function countCapitalWords(text: string): number {
  return text.split(/[\s,:;!?"“”‘’()[\]{}<>*&@#$%]|--|\.\.\.|(?=(?:N'T|'(?:[SMD]|LL|RE|VE))\b)/i).filter(isUpperCase)
    .length;
}

function isUpperCase(text: string): boolean {
  return /\p{Lu}/u.test(text) && !/\p{Ll}/u.test(text);
}

function isLowerCase(text: string): boolean {
  return /\p{Ll}/u.test(text) && !/\p{Lu}/u.test(text);
}

/** Detection is limited to widely written languages, because otherwise franc often takes English for Scots. */
const CANDIDATES = (
  "afr als arb ben bul cat ces cmn dan deu ekk ell eng fin fra guj heb hin hrv hun ind ita jpn kan kor lit lvs mal " +
  "mar mkd nld nob npi pan pes pol por ron rus slk slv som spa swe swh tam tel tgl tha tur ukr urd vie"
).split(" ");

/** Maps franc's three-letter language codes to the two-letter codes that IFEval rows use. */
const SHORT_CODES = new Map(CANDIDATES.map((code) => [code, code === "tgl" ? "tl" : new Intl.Locale(code).language]));

const LANGUAGES = [...SHORT_CODES.values()];

/** Whether a text is in the given language. A text without letters passes for any language. */
function isWrittenIn(text: string, language: string): boolean {
  return !/\p{L}/u.test(text) || SHORT_CODES.get(franc(text, { only: CANDIDATES, minLength: 1 })) === language;
}

export type InstructionCheck = (reply: string) => boolean;

/** A schema that turns an instruction's `kwargs` into its check. Extra keys, null in the Hub's rows, are ignored. */
function instruction<Shape extends z.ZodRawShape>(
  kwargs: Shape,
  follows: (reply: string, kwargs: z.output<z.ZodObject<Shape>>) => boolean,
): z.ZodType<InstructionCheck> {
  return z.object(kwargs).transform((values) => (reply: string) => follows(reply, values));
}

const count = z.int().nonnegative();
const phrase = z.string().trim().min(1);
const relation = z.enum(["less than", "at least"]);

/** The instruction kinds of IFEval (Zhou et al., 2023), under its ids and argument names, misspellings included. */
export const INSTRUCTIONS: Readonly<Record<string, z.ZodType<InstructionCheck>>> = {
  "keywords:existence": instruction({ keywords: z.array(phrase) }, (reply, { keywords }) =>
    keywords.every((keyword) => occurrences(reply, keyword) > 0),
  ),
  "keywords:frequency": instruction({ keyword: phrase, frequency: count, relation }, (reply, asked) =>
    meetsBound(occurrences(reply, asked.keyword), asked.relation, asked.frequency),
  ),
  "keywords:forbidden_words": instruction({ forbidden_words: z.array(phrase) }, (reply, { forbidden_words }) =>
    forbidden_words.every((word) => !wholeWord(word).test(reply)),
  ),
  "keywords:letter_frequency": instruction(
    { letter: phrase, let_frequency: count, let_relation: relation },
    (reply, asked) => meetsBound(occurrences(reply, asked.letter), asked.let_relation, asked.let_frequency),
  ),
  "language:response_language": instruction({ language: z.enum(LANGUAGES) }, (reply, { language }) =>
    isWrittenIn(reply, language),
  ),
  "length_constraints:number_sentences": instruction({ num_sentences: count, relation }, (reply, asked) =>
    meetsBound(countSentences(reply), asked.relation, asked.num_sentences),
  ),
  "length_constraints:number_paragraphs": instruction(
    { num_paragraphs: count },
    (reply, { num_paragraphs }) => partsBetween(reply, "***")?.length === num_paragraphs,
  ),
  "length_constraints:number_words": instruction({ num_words: count, relation }, (reply, asked) =>
    meetsBound(countWords(reply), asked.relation, asked.num_words),
  ),
  "length_constraints:nth_paragraph_first_word": instruction(
    { num_paragraphs: count, nth_paragraph: z.int().positive(), first_word: phrase },
    (reply, { num_paragraphs, nth_paragraph, first_word }) => {
      const paragraphs = reply.split("\n\n").map((paragraph) => paragraph.trim());
      const opening = /^['"]*([^\s.,?!'"]*)/.exec(paragraphs[nth_paragraph - 1] ?? "")?.[1];
      return (
        paragraphs.filter(Boolean).length === num_paragraphs && opening?.toLowerCase() === first_word.toLowerCase()
      );
    },
  ),
  "detectable_content:number_placeholders": instruction(
    { num_placeholders: count },
    (reply, { num_placeholders }) => countMatches(reply, /\[[^[\]\n]*\]/g) >= num_placeholders,
  ),
  "detectable_content:postscript": instruction({ postscript_marker: phrase }, (reply, { postscript_marker }) =>
    // Accept "P. S." for "P.S.".
    new RegExp(escapeRegExp(postscript_marker).replace(/\.(?!$)/g, ".\\s?"), "i").test(reply),
  ),
  "detectable_format:number_bullet_lists": instruction(
    { num_bullets: count },
    (reply, { num_bullets }) => countMatches(reply, /(?<![^\r\n])[^\S\r\n]*(?:-|\*[^*])/g) === num_bullets,
  ),
  "detectable_format:constrained_response": instruction({}, (reply) => /My answer is (?:yes|no|maybe)\./.test(reply)),
  "detectable_format:number_highlighted_sections": instruction({ num_highlights: count }, (reply, asked) => {
    const spans = [...reply.matchAll(/\*([^\n*]*)\*/g), ...reply.matchAll(/\*\*([^\n*]*)\*\*/g)];
    return spans.filter(([, inside]) => inside?.trim()).length >= asked.num_highlights;
  }),
  "detectable_format:multiple_sections": instruction(
    { section_spliter: phrase, num_sections: count },
    (reply, asked) =>
      countMatches(reply, new RegExp(`${escapeRegExp(asked.section_spliter)}\\s?\\d`, "g")) >= asked.num_sections,
  ),
  "detectable_format:json_format": instruction({}, (reply) => isJson(reply.trim().replace(/^```(?:json)?|```$/gi, ""))),
  "detectable_format:title": instruction({}, (reply) =>
    reply.split("\n").some((line) => {
      const [start, end] = [line.indexOf("<<"), line.lastIndexOf(">>")];
      return start >= 0 && end > start && /[^<>\s]/.test(line.slice(start, end));
    }),
  ),
  "combination:two_responses": instruction({}, (reply) => {
    const parts = partsBetween(reply, "******");
    return parts?.length === 2 && parts[0] !== parts[1];
  }),
  "combination:repeat_prompt": instruction({ prompt_to_repeat: phrase }, (reply, { prompt_to_repeat }) =>
    reply.trim().toLowerCase().startsWith(prompt_to_repeat.toLowerCase()),
  ),
  "startend:end_checker": instruction({ end_phrase: phrase }, (reply, { end_phrase }) =>
    new RegExp(`${escapeRegExp(end_phrase)}"*$`, "i").test(reply.trim()),
  ),
  "startend:quotation": instruction({}, (reply) => /^".*"$/s.test(reply.trim())),
  "change_case:capital_word_frequency": instruction(
    { capital_frequency: count, capital_relation: relation },
    (reply, asked) => meetsBound(countCapitalWords(reply), asked.capital_relation, asked.capital_frequency),
  ),
  "change_case:english_capital": instruction({}, (reply) => isUpperCase(reply) && isWrittenIn(reply, "en")),
  "change_case:english_lowercase": instruction({}, (reply) => isLowerCase(reply) && isWrittenIn(reply, "en")),
  "punctuation:no_comma": instruction({}, (reply) => !reply.includes(",")),
};

function meetsBound(found: number, asked: z.infer<typeof relation>, bound: number): boolean {
  return asked === "less than" ? found < bound : found >= bound;
}

function countMatches(text: string, pattern: RegExp): number {
  return text.match(pattern)?.length ?? 0;
}

/** Counts the occurrences of a substring, ignoring case and word boundaries. */
function occurrences(text: string, part: string): number {
  return text.toLowerCase().split(part.toLowerCase()).length - 1;
}

/** A regex for a whole word. `\b` is not used, because it finds a boundary beside every accented letter. */
function wholeWord(word: string): RegExp {
  return new RegExp(`(?<![\\p{L}\\p{N}_])${escapeRegExp(word)}(?![\\p{L}\\p{N}_])`, "iu");
}

/** Splits a text at a divider, which may also start or end the text. Undefined if two dividers are adjacent. */
function partsBetween(text: string, divider: string): string[] | undefined {
  const parts = text.split(divider).map((part) => part.trim());
  return parts.slice(1, -1).includes("") ? undefined : parts.filter(Boolean);
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
