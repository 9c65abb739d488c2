export interface Chunk {
  readonly text: string;
  /** The headings that it stands under, outermost first, joined by ` > `. */
  readonly heading: string;
  /** Where it starts in the document, from 1. */
  readonly line: number;
}

export interface Chunking {
  readonly by: "paragraph" | "heading" | "size";
  /** The most characters in a chunk, whatever it is cut by. */
  readonly size: number;
  readonly overlap: number;
}

/** A paragraph, a fenced block of code, or a heading. */
interface Block extends Chunk {
  readonly isHeading: boolean;
}

const HEADING = /^ {0,3}(#{1,6})[ \t]+(\S.*)$/;
const FENCE = /^\s*(`{3,}(?![^`]*`)|~{3,})/;
const RULE = /^\s*([-*_=])(?:\s*\1){2,}$/;
/** Where to cut a long text, the best place first. */
const BREAKS = [/\n\n/g, /[.!?]["')”’]?\s|[。！？\n]/g, /\s/g];

export function chunksOf(document: string, { by, size, overlap }: Chunking): Chunk[] {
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

/** Without what depends on the editor that saved the file. */
function linesOf(document: string): string[] {
  return document
    .replace(/^\uFEFF/, "")
    .normalize()
    .split(/\r\n?|\n/)
    .map((line) => line.trimEnd());
}

function blocksOf(lines: readonly string[]): Block[] {
  const blocks: Block[] = [];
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

/** In fenced code a blank line ends nothing, and `#` starts no heading. */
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

/** A heading with nothing under it but more headings makes no section. */
function sectionsOf(blocks: readonly Block[], lines: readonly string[]): Chunk[] {
  const starts = blocks.flatMap((block, index) => (index === 0 || block.isHeading ? [{ ...block, index }] : []));
  return starts.flatMap(({ heading, line, isHeading, index }, section) => {
    if (isHeading && blocks[index + 1]?.isHeading !== false) return [];
    const end = starts[section + 1]?.line ?? lines.length + 1;
    return [{ heading, line, text: lines.slice(line - 1, end - 1).join("\n") }];
  });
}

function windows({ text: whole, heading, line: first }: Chunk, size: number, overlap: number): Chunk[] {
  const text = whole.trimEnd();
  const chunks: Chunk[] = [];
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

/** Late enough that the next window, which steps back by `overlap`, still moves on. */
function cutAt(text: string, start: number, size: number, overlap: number): number {
  if (text.length - start <= size) return text.length;
  const earliest = start + Math.ceil((size + overlap) / 2);
  const tail = text.slice(earliest, start + size);
  const last = BREAKS.map((pattern) => [...tail.matchAll(pattern)].at(-1)).find(Boolean);
  if (last) return earliest + last.index + last[0].length;
  return start + size - Number(splitsCharacter(text, start + size));
}

/** The first start of a word in a stretch. Text without spaces starts anywhere. */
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
