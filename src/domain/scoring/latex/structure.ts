/** The structure of a maths answer, as a tree whose leaves are expressions. */
export type AnswerStructure =
  | { readonly kind: "expression"; readonly text: string }
  | { readonly kind: "equation"; readonly left: string; readonly right: string }
  /** A tuple, an interval, a matrix or an inequality. The `form` is its brackets or its signs. */
  | { readonly kind: "ordered"; readonly form: string; readonly items: readonly AnswerStructure[] }
  /** A set or a list of solutions (","), or a union ("∪"). */
  | { readonly kind: "unordered"; readonly form: string; readonly items: readonly AnswerStructure[] };

const VARIABLE = /^(?:\p{L}|\\(?!pi$)[a-z]+)(?:_\w|_\{\w+\})?$/u;
/** Matches a name for an answer that is more than a variable, such as f(x), (x, y) or AB. */
const LABEL = /^(?:\p{L} ?\(\p{L}\)|\(\p{L}(?:, ?\p{L})+\)|[A-Z]{2})$/u;

export function isLabel(text: string): boolean {
  return VARIABLE.test(text) || LABEL.test(text);
}

/** Parses the structure of normalised LaTeX. */
export function parseStructure(text: string): AnswerStructure {
  const listed = split(text, ",").flatMap(bothSigns);
  if (listed.length > 1) return { kind: "unordered", form: ",", items: listed.map(parseStructure) };
  const [member = "", set] = split(text, "∈");
  if (set !== undefined && isLabel(member)) return parseStructure(set);
  const sides = split(text, "=");
  if (sides.length > 1) return { kind: "equation", left: sides[0] ?? "", right: sides.at(-1) ?? "" };
  const joined = split(text, "∪");
  if (joined.length > 1) return { kind: "unordered", form: "∪", items: joined.map(parseStructure) };
  return inequality(text) ?? matrix(text) ?? bracketed(text) ?? { kind: "expression", text };
}

/** Expands ± into two answers. A set is left whole, because its items are expanded when the set is parsed. */
function bothSigns(text: string): string[] {
  if (!/[±∓]/.test(text) || text.includes("\\{")) return [text];
  return [text.replaceAll("±", "+").replaceAll("∓", "-"), text.replaceAll("±", "-").replaceAll("∓", "+")];
}

/** Bounds on one variable become an interval, so that 2 < x ≤ 5 equals (2, 5]. */
function inequality(text: string): AnswerStructure | null {
  const terms = split(text, "<>≤≥");
  if (terms.length === 1) return null;
  let signs: string[] = text.match(/[<>≤≥]/g) ?? [];
  if (signs.every((sign) => ">≥".includes(sign))) {
    terms.reverse();
    signs = signs.reverse().map((sign) => (sign === ">" ? "<" : "≤"));
  }
  const at = terms.findIndex((term) => VARIABLE.test(term));
  const bounds = terms.filter((_, index) => index !== at);
  const interval = at >= 0 && at <= 1 && terms.length - at <= 2 && !/[>≥]/.test(signs.join(""));
  if (!interval || bounds.some((bound) => /(?<![\\a-z])[a-z]/i.test(bound))) return ordered(signs.join(""), terms);
  const form = `${signs[at - 1] === "≤" ? "[" : "("}${signs[at] === "≤" ? "]" : ")"}`;
  return ordered(form, [terms[at - 1] ?? "-∞", terms[at + 1] ?? "∞"]);
}

/** Parses a matrix. A single row or column is a vector, which is treated as a tuple. */
function matrix(text: string): AnswerStructure | null {
  const body = /^[([]? ?\\begin(.*)\\end ?[)\]]?$/.exec(text)?.[1];
  if (body === undefined) return null;
  const rows = split(body, ";")
    .filter(Boolean)
    .map((row) => split(row, "&"));
  const vector = rows.length === 1 || rows.every((row) => row.length === 1);
  return ordered(vector ? "()" : rows.map((row) => row.length).join("+"), rows.flat());
}

function bracketed(text: string): AnswerStructure | null {
  const set = /^\\\{(.*)\\\}$/.exec(text)?.[1];
  if (set !== undefined) return parseStructure(set.trim());
  const [, open, body = "", close] = /^([([])(.*)([)\]])$/.exec(text) ?? [];
  const items = split(body, ",");
  return items.length > 1 ? ordered(`${open}${close}`, items) : null;
}

function ordered(form: string, items: readonly string[]): AnswerStructure {
  return { kind: "ordered", form, items: items.map(parseStructure) };
}

/** Splits at the separators that are outside all brackets. Bracket kinds need not match, as in (3, 4]. */
function split(text: string, separators: string): string[] {
  const parts = [""];
  let depth = 0;
  for (const character of text) {
    if ("([{".includes(character)) depth++;
    else if (")]}".includes(character) && --depth < 0) return [text];
    if (depth === 0 && separators.includes(character)) parts.push("");
    else parts[parts.length - 1] += character;
  }
  return parts.map((part) => part.trim());
}
