/** For JSON that `limits.nesting` does not reach, as inside a cell or a reply. Far deeper overflows the stack. */
export const MAX_INNER_NESTING = 256;

/** Undefined for text that is not JSON, or that nests too deep to be used. */
export function parseJson(text: string): unknown {
  try {
    return jsonNestsDeeperThan(text, MAX_INNER_NESTING) ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Without parsing, which takes a hundred bytes of memory for each bracket. */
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

/** The place of the next quote that is not escaped, or the end of the text. */
function endOfString(text: string, start: number): number {
  for (let at = text.indexOf('"', start + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}
