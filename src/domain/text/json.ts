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
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') inString = !inString;
    else if (inString) at += char === "\\" ? 1 : 0;
    else if (char === "]" || char === "}") depth--;
    else if ((char === "[" || char === "{") && ++depth > limit) return true;
  }
  return false;
}
