import { negatesMarker } from "./negation.ts";

/** Nothing that is meant as a final answer is longer, or further back. The bounds keep a runaway reply cheap. */
export const MAX_ANSWER_LENGTH = 1000;
const MAX_MARKERS = 50;

const BOX = /\\(?:boxed|fbox)(?![a-z])\s*/g;
const MARKER = new RegExp(
  [
    // GSM8K's marker, unless it opens a Markdown heading such as "#### 2. Add them".
    String.raw`(?<!#)####(?!#| +[*_]*(?:\d+[.):][*_]* +[*_]*)?[a-z]{2})`,
    "<answer>",
    String.raw`\b(?:answer|(?:correct|best|right) (?:option|choice))\b[*_"' ]{0,4}(?:(?:is|would be)\b[*_ ]{0,3}:?|[:：=]|(?=\r?\n))`,
    // On the last line only: higher up, it may label the first of several options.
    String.raw`(?<=^|\n)A:(?=.*\s*$)`,
    BOX.source,
  ].join("|"),
  "gi",
);

/** What follows each answer marker, the last first: a reply may quote examples or change its mind before it ends. */
export function* markedAnswers(reply: string): Generator<string> {
  for (const { 0: marker, index } of Array.from(reply.matchAll(MARKER)).slice(-MAX_MARKERS).reverse()) {
    const rest = reply.slice(index + marker.length, index + marker.length + MAX_ANSWER_LENGTH);
    const answer = marker.startsWith("\\") ? boxContent(rest) : firstLine(rest);
    if (answer && !negatesMarker(reply.slice(0, index))) yield answer;
  }
}

/** The last `\boxed{}`. Boxes that run on, as in "\boxed{1} or \boxed{2}", are one answer and come back as a list. */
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

/** Null if the box was never closed, as in a reply that was cut off. */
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
