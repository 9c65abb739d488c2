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

export function isUpperCase(text: string): boolean {
  return /\p{Lu}/u.test(text) && !/\p{Ll}/u.test(text);
}

export function isLowerCase(text: string): boolean {
  return /\p{Ll}/u.test(text) && !/\p{Lu}/u.test(text);
}
