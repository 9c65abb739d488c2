/** How BLEU, chrF and ROUGE-L split a text. Published scores depend on these rules, down to what counts as a space. */

/** The characters that Python takes for white space. */
const SPACE = String.raw`\p{White_Space}\x1c-\x1f`;
const IS_SPACE = new RegExp(`[${SPACE}]`, "u");
const WORD = new RegExp(`[^${SPACE}]+`, "gu");
const CHARACTER = new RegExp(`[^${SPACE}]`, "gu");

/** The scripts that are written without spaces between words. */
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]`;
const UNSPACED_CHARACTER = new RegExp(UNSPACED, "u");
const ROUGE_WORD = new RegExp(
  String.raw`(?=[\p{L}\p{Nd}])(?:${UNSPACED}\p{M}*|(?:(?!${UNSPACED})[\p{L}\p{M}\p{Nd}])+)`,
  "gu",
);

export function hasUnspacedScript(text: string): boolean {
  return UNSPACED_CHARACTER.test(text);
}

/** A text's characters, apart from white space. */
export function characters(text: string): string[] {
  return text.match(CHARACTER) ?? [];
}

/** WMT's "13a" rules. ASCII punctuation is split off, except apostrophes, most hyphens, and points within numbers. */
export function bleuWords(text: string): string[] {
  let end = text.length;
  while (IS_SPACE.test(text.charAt(end - 1))) end--;
  const plain = text
    .slice(0, end)
    .replaceAll("<skipped>", "")
    .replaceAll("-\n", "")
    .replaceAll("&quot;", '"')
    .replaceAll("&amp;", "&")
    .replaceAll("&lt;", "<")
    .replaceAll("&gt;", ">");
  const spaced = ` ${plain} `
    .replace(/[!"#$%&()*+/:;<=>?@[\\\]^_`{|}~]/g, " $& ")
    .replace(/(\D)([.,])/g, "$1 $2 ")
    .replace(/([.,])(\D)/g, " $1 $2")
    .replace(/(\d)-/g, "$1 - ");
  return spaced.match(WORD) ?? [];
}

/**
 * Chooses how ROUGE-L splits a row's texts into words. rouge-score keeps only ASCII letters and digits, and so does this
 * if most of the targets' letters are ASCII. Otherwise that would leave nothing to compare, so all letters are kept, and
 * each character of a script without spaces is a word.
 */
export function rougeSplitter(targets: readonly string[]): (text: string) => string[] {
  const letters = targets.join("").replace(/\P{L}+/gu, "");
  if (letters.replace(/[A-Za-z]+/g, "").length <= letters.length / 2) {
    return (text) => text.toLowerCase().match(/[a-z\d]+/g) ?? [];
  }
  return (text) => text.normalize().toLowerCase().match(ROUGE_WORD) ?? [];
}
