import { z } from "zod";
import { findCell, textOfCell } from "../../datasets/row.ts";
import { withoutColumn } from "./cells.ts";
import { columnSchema, defineStep, FilteredRow, KeyedChildRows } from "./step.ts";

export const chunk = defineStep({
  options: z
    .strictObject({
      type: z.literal("chunk"),
      column: columnSchema.default("text").describe("The column that holds the document. The chunks do not keep it"),
      by: z.enum(["paragraph", "heading", "size"]).default("paragraph"),
      size: z.int().min(20).default(2000).describe("The most characters in a chunk, for every value of `by`"),
      overlap: z.int().min(0).default(0).describe("Characters to repeat where `size` makes a cut"),
      as: columnSchema
        .default("chunk")
        .describe("The column for the chunk. Also names the columns AS_heading and AS_line"),
    })
    .refine(({ size, overlap }) => overlap <= size / 2, { path: ["overlap"], message: "use at most half of `size`." }),
  needs: ({ column }) => [column],
  adds: ({ as }) => [as, `${as}_heading`, `${as}_line`],
  perRow:
    ({ column, as, ...chunking }) =>
    ({ values }) => {
      const chunks = chunksOf(textOfCell(findCell(values, column)), chunking);
      if (chunks.length === 0) return new FilteredRow(`"${column}" has no text`);
      const rest = withoutColumn(values, column);
      const children = chunks.map(({ text, heading, line }) => ({
        ...rest,
        [as]: text,
        [`${as}_heading`]: heading,
        [`${as}_line`]: line,
      }));
      return new KeyedChildRows(as, children);
    },
});

interface DocumentChunk {
  readonly text: string;
  /** The headings above the chunk, outermost first, joined by ` > `. */
  readonly heading: string;
  /** The line of the document on which the chunk starts, from 1. */
  readonly line: number;
}

interface ChunkOptions {
  readonly by: "paragraph" | "heading" | "size";
  /** The most characters in a chunk, for every value of `by`. */
  readonly size: number;
  readonly overlap: number;
}

/** A paragraph, a fenced block of code, or a heading. */
interface MarkdownBlock extends DocumentChunk {
  readonly isHeading: boolean;
}

const HEADING = /^ {0,3}(#{1,6})[ \t]+(\S.*)$/;
const FENCE = /^\s*(`{3,}(?![^`]*`)|~{3,})/;
const RULE = /^\s*([-*_=])(?:\s*\1){2,}$/;
/** Where to cut a long text, the best place first. */
const BREAKS = [/\n\n/g, /[.!?]["')”’]?\s|[。！？\n]/g, /\s/g];

export function chunksOf(document: string, { by, size, overlap }: ChunkOptions): DocumentChunk[] {
  const lines = linesOf(document);
  const blocks = blocksOf(lines);
  if (by === "paragraph") return blocks.flatMap((block) => (block.isHeading ? [] : windows(block, size, overlap)));
  if (by === "heading") return sectionsOf(blocks, lines).flatMap((section) => windows(section, size, overlap));
  let passed = 0;
  return windows({ text: lines.join("\n"), heading: "", line: 1 }, size, overlap).map((chunk) => {
    while ((blocks[passed]?.line ?? Number.POSITIVE_INFINITY) <= chunk.line) passed++;
    return { ...chunk, heading: blocks[passed - 1]?.heading ?? "" };
  });
}

/** Splits a document into lines, and normalises the BOM, Unicode form, line endings and trailing spaces. */
function linesOf(document: string): string[] {
  return document
    .replace(/^\uFEFF/, "")
    .normalize()
    .split(/\r\n?|\n/)
    .map((line) => line.trimEnd());
}

function blocksOf(lines: readonly string[]): MarkdownBlock[] {
  const blocks: MarkdownBlock[] = [];
  let titles: string[] = [];
  for (let start = 0; start < lines.length; ) {
    const line = lines[start] ?? "";
    const [, marks, title = ""] = HEADING.exec(line) ?? [];
    if (marks) {
      titles = titles.slice(0, marks.length - 1);
      titles[marks.length - 1] = title.replace(/\s#+$/, "").trim();
    }
    const end = marks || !line ? start + 1 : endOfParagraph(lines, start);
    const text = lines.slice(start, end).join("\n");
    const heading = titles.filter(Boolean).join(" > ");
    if (text && !RULE.test(text)) blocks.push({ text, heading, line: start + 1, isHeading: Boolean(marks) });
    start = end;
  }
  return blocks;
}

/** Finds the end of a paragraph. Inside fenced code, a blank line does not end it and `#` does not start a heading. */
function endOfParagraph(lines: readonly string[], start: number): number {
  let fence: string | undefined;
  for (let end = start; end < lines.length; end++) {
    const line = lines[end] ?? "";
    if (fence) fence = line.trimStart().startsWith(fence) ? undefined : fence;
    else if (!line || HEADING.test(line)) return end;
    else fence = FENCE.exec(line)?.[1];
  }
  return lines.length;
}

/** Splits a document into a section for each heading, except for headings directly followed by another. */
function sectionsOf(blocks: readonly MarkdownBlock[], lines: readonly string[]): DocumentChunk[] {
  const starts = blocks.flatMap((block, index) => (index === 0 || block.isHeading ? [{ ...block, index }] : []));
  return starts.flatMap(({ heading, line, isHeading, index }, section) => {
    if (isHeading && blocks[index + 1]?.isHeading !== false) return [];
    const end = starts[section + 1]?.line ?? lines.length + 1;
    return [{ heading, line, text: lines.slice(line - 1, end - 1).join("\n") }];
  });
}

function windows({ text: whole, heading, line: first }: DocumentChunk, size: number, overlap: number): DocumentChunk[] {
  const text = whole.trimEnd();
  const chunks: DocumentChunk[] = [];
  let line = first;
  let counted = 0;
  for (let start = skipSpace(text, 0); start < text.length; ) {
    const end = cutAt(text, start, size, overlap);
    line += text.slice(counted, start).split("\n").length - 1;
    counted = start;
    chunks.push({ text: text.slice(start, end).trimEnd(), heading, line });
    start = end === text.length ? end : skipSpace(text, wordFrom(text, Math.max(end - overlap, start + 1), end));
  }
  return chunks;
}

/** Chooses where a chunk ends: late enough that the next chunk advances after stepping back by `overlap`. */
function cutAt(text: string, start: number, size: number, overlap: number): number {
  if (text.length - start <= size) return text.length;
  const earliest = start + Math.ceil((size + overlap) / 2);
  const tail = text.slice(earliest, start + size);
  const last = BREAKS.map((pattern) => [...tail.matchAll(pattern)].at(-1)).find(Boolean);
  if (last) return earliest + last.index + last[0].length;
  return start + size - Number(splitsCharacter(text, start + size));
}

/** Returns the first start of a word between `from` and `end`. Text without spaces can start anywhere. */
function wordFrom(text: string, from: number, end: number): number {
  const space = text.slice(from - 1, end).search(/\s/);
  return from + (space < 0 ? Number(splitsCharacter(text, from)) : space);
}

function skipSpace(text: string, from: number): number {
  let at = from;
  while (/\s/.test(text.charAt(at))) at++;
  return at;
}

function splitsCharacter(text: string, at: number): boolean {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff;
}
