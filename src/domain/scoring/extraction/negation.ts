const DOUBTS = String.raw`(?:\bnot|n['’]t) (?:think|believe|say|mean) (?:that )?`;
const DENIES = [
  String.raw`(?:\bnot|n['’]t|\bnever)(?: be| equal(?: to)?)?`,
  String.raw`\b(?:rather than|instead of)`,
  `${DOUBTS}(?:it['’]s|it is|the answer is)`,
].join("|");
const FIGURE = String.raw`-?\\?\p{Sc}?\d(?:[\d.,/]{0,30}\d)?%?`;
const DENIED_FIGURE = new RegExp(
  String.raw`(${DENIES})(\*\*)? (?:\*\*${FIGURE}\*\*|\$[^$\s]{1,40}\$(?!\d)|${FIGURE})`,
  "giu",
);
const BEFORE_DENIED_MARKER = new RegExp(
  String.raw`(?:${DOUBTS}the (?:correct |right |final )?|\b(?:wrong|incorrect) )$`,
  "i",
);
const CLAUSE_START = /[.,;:!?\n]|\b(?:but|so|and|therefore|thus|hence)\b/i;
/** The stems also cover kindred words, such as "falsch" and "incorrecto". */
const RULES_OUT =
  /n['’]t\b|\b(?:not|cannot|never|neither|nor|least|unlikely|worst|I doubt)\b|\b(?:if|whether)(?: I| we| option)? \(?$|\b(?:wrong|incorre|fals|eliminat|exclud|rule[ds]?\b.* out|reject|avoid)/i;

/** The text without the numbers that it says are not the answer, as the 12 in "It is not 12, it's 36". */
export function withoutNegatedNumbers(text: string): string {
  return text.replace(DENIED_FIGURE, "$1$2");
}

/** Whether an answer marker that follows this text gives no answer: "I don't think the answer is A". */
export function negatesMarker(before: string): boolean {
  return BEFORE_DENIED_MARKER.test(before.slice(-50));
}

/** Whether the clause in which this text ends rules out, or only supposes, the choice that it goes on to name. */
export function rulesOut(before: string): boolean {
  return RULES_OUT.test(before.slice(-100).split(CLAUSE_START).at(-1) ?? "");
}
