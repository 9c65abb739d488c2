import { parseJson } from "../../../text/json.ts";

const MARKED = /^(\s*)(?:[-*+•]|\(?\d{1,3}[.)]|\*\*\d{1,3}[.)]\*\*)\s+(\S.*)$/;

/** What each `<tag>` holds. Undefined if one is never closed: the text may have been cut off, or two may have merged. */
export function taggedIn(text: string, tag: string): string[] | undefined {
  const [, ...opened] = text.split(new RegExp(`<${tag}(?:\\s[^<>]*)?>`, "i"));
  const close = new RegExp(`</${tag}\\s*>`, "i");
  // A model that names the tag before using it, as in "here are the <fact> tags:", opens one too many.
  const items = opened.length > 1 && /^[`"']?\s*tags?\b/i.test(opened[0] ?? "") ? opened.slice(1) : opened;
  if (!items.every((item) => close.test(item))) return undefined;
  return items.map((item) => item.slice(0, item.search(close)).trim()).filter(Boolean);
}

/**
 * The items of a bulleted or numbered list, without the talk around it. An indented line belongs to the item above.
 * Where nothing is marked, each line is an item, except for one that introduces the others with a colon.
 */
export function listedIn(text: string): string[] {
  const lines = text.split(/\r\n?|\n/).filter((line) => line.trim() && !line.trimStart().startsWith("```"));
  const depth = lines.map((line) => MARKED.exec(line)?.[1]?.length).find((each) => each !== undefined);
  if (depth === undefined) return lines.map(unwrapped).filter((line) => !line.endsWith(":"));
  const items: string[] = [];
  for (const line of lines) {
    const indented = line.search(/\S/) > depth + 1;
    const item = MARKED.exec(line)?.[2];
    if (indented && items.length > 0) items.push(`${items.pop()}\n${line.trim()}`);
    else if (item) items.push(item);
  }
  return items.map(unwrapped);
}

function unwrapped(item: string): string {
  return item
    .trim()
    .replace(/^\*\*([^*]+)\*\*$/, "$1")
    .replace(/^["“]([^"“”]+)["”]$/, "$1");
}

/** The JSON in a reply: all of it, its first fenced block, or what lies between its outermost brackets. */
export function jsonIn(text: string): string | undefined {
  const fenced = /```(?:json)?([\s\S]*?)```/i.exec(text)?.[1] ?? "";
  // Only from the first bracket: a whole object inside a broken list is not what was asked for.
  const start = text.search(/[[{]/);
  const bracketed = start < 0 ? "" : text.slice(start, text.lastIndexOf(text[start] === "[" ? "]" : "}") + 1);
  return [text, fenced, bracketed].find((each) => parseJson(each) !== undefined);
}
