import { negatesMarker } from "./negation.ts";

/** The longest final answer, in characters. This limit and `MAX_MARKERS` keep a runaway reply cheap to score. */
export const MAX_ANSWER_LENGTH = 1000;
const MAX_MARKERS = 50;

const BOX = /\\(?:boxed|fbox)(?![a-z])\s*/g;
const MARKER = new RegExp(
  [
    // GSM8K's marker, unless it opens a Markdown heading such as "#### 2. Add them".
    String.raw`(?<!#)####(?!#| +[*_]*(?:\d+[.):][*_]* +[*_]*)?[a-z]{2})`,
    "<answer>",
    String.raw`\b(?:answer|(?:correct|best|right) (?:option|choice))\b[*_"' ]{0,4}(?:(?:is|would be)\b[*_ ]{0,3}:?|[:：=]|(?=\r?\n))`,
    // "A:" is a marker only on the last line. On an earlier line, it may label the first of several options.
    String.raw`(?<=^|\n)A:(?=.*\s*$)`,
    BOX.source,
  ].join("|"),
  "gi",
);

/** Yields the text after each marker such as "Answer:", last first, as a reply may quote examples or revise itself. */
export function* markedAnswers(reply: string): Generator<string> {
  for (const { 0: marker, index } of Array.from(reply.matchAll(MARKER)).slice(-MAX_MARKERS).reverse()) {
    const rest = reply.slice(index + marker.length, index + marker.length + MAX_ANSWER_LENGTH);
    const answer = marker.startsWith("\\") ? boxContent(rest) : firstLine(rest);
    if (answer && !negatesMarker(reply.slice(0, index))) yield answer;
  }
}

/** The content of the last `\boxed{}`. Adjacent boxes, as in "\boxed{1} or \boxed{2}", are joined into one list. */
export function boxedAnswer(reply: string): string | null {
  const contents = new Set<string>();
  let next: number | null = null;
  for (const { 0: marker, index } of Array.from(reply.matchAll(BOX)).slice(-MAX_MARKERS).reverse()) {
    const start = index + marker.length;
    const content = boxContent(reply.slice(start, start + MAX_ANSWER_LENGTH));
    if (!content) continue;
    if (next !== null && !joinsBoxes(reply.slice(start + content.length + "{}".length, next))) break;
    contents.add(content);
    next = index;
  }
  return Array.from(contents).reverse().join(", ") || null;
}

function joinsBoxes(between: string): boolean {
  return /^(?:,|,?and|,?or)$/.test(between.replace(/\\(?:text|q?quad|[()[\] ])|[\s${}]/g, ""));
}

/** The content of the box at the start of the text. Null if the box is never closed, as in a truncated reply. */
function boxContent(text: string): string | null {
  if (!text.startsWith("{")) return /^-?[\p{L}\d]+(?:\.\d+)?/u.exec(text)?.[0] ?? null;
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(/\\.|[{}]/g)) {
    if (token === "{") depth++;
    else if (token === "}" && --depth === 0) return text.slice(1, index);
  }
  return null;
}

function firstLine(text: string): string {
  const opened = text.replace(/^(?:[\s*_:]|\\\[|\$\$)+/, "");
  return (opened.split(/\n|<\/answer>/i, 1)[0] ?? "").trim();
}
