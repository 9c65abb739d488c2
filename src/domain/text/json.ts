/** The nesting limit for JSON in a cell or a reply, which `limits.nesting` misses. It prevents a stack overflow. */
export const MAX_INNER_NESTING = 256;

/** Parses JSON, or returns undefined if the text is invalid or nested too deeply. */
export function parseJson(text: string): unknown {
  try {
    return jsonNestsDeeperThan(text, MAX_INNER_NESTING) ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Finds the JSON in a reply: the whole text, its first fenced block, or the text between its outermost brackets. */
export function jsonIn(text: string): string | undefined {
  const fenced = /```(?:json)?([\s\S]*?)```/i.exec(text)?.[1] ?? "";
  // Only the first bracket is tried, so that a complete object inside a broken list is not mistaken for the answer.
  const start = text.search(/[[{]/);
  const bracketed = start < 0 ? "" : text.slice(start, text.lastIndexOf(text[start] === "[" ? "]" : "}") + 1);
  return [text, fenced, bracketed].find((each) => parseJson(each) !== undefined);
}

/** Checks the nesting depth without parsing, because parsing takes about 100 bytes of memory for each bracket. */
export function jsonNestsDeeperThan(text: string, limit: number): boolean {
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') at = endOfString(text, at);
    else if (char === "]" || char === "}") depth--;
    else if ((char === "[" || char === "{") && ++depth > limit) return true;
  }
  return false;
}

/** The index of the next unescaped quote, or the length of the text if there is none. */
function endOfString(text: string, start: number): number {
  for (let at = text.indexOf('"', start + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}
