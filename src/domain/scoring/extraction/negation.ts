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
/** Words that reject a choice. The stems also match other languages, as in "falsch" and "incorrecto". */
const RULES_OUT =
  /n['’]t\b|\b(?:not|cannot|never|neither|nor|least|unlikely|worst|I doubt)\b|\b(?:if|whether)(?: I| we| option)? \(?$|\b(?:wrong|incorre|fals|eliminat|exclud|rule[ds]?\b.* out|reject|avoid)/i;

/** Removes the numbers that a text says are not the answer, such as the 12 in "It is not 12, it's 36". */
export function withoutNegatedNumbers(text: string): string {
  return text.replace(DENIED_FIGURE, "$1$2");
}

/** Whether the text before an answer marker negates the marker, as in "I don't think the answer is A". */
export function negatesMarker(before: string): boolean {
  return BEFORE_DENIED_MARKER.test(before.slice(-50));
}

/** Whether the text before a choice rejects that choice or makes it hypothetical, as in "It cannot be B" or "If B". */
export function rulesOut(before: string): boolean {
  return RULES_OUT.test(before.slice(-100).split(CLAUSE_START).at(-1) ?? "");
}
