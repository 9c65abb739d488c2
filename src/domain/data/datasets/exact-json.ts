import { jsonNestsDeeperThan, MAX_INNER_NESTING } from "../../text/json.ts";

/** A string that is never closed is a token too, or each quote inside it would start the search again. */
export const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d[\d.eE+-]*|\S/gs;
/** A quick way to pass over the many rows that parsing cannot harm. */
const MAY_LOSE_DIGITS = /"arguments"\s*:\s*\{|[:,[]\s*-?(0\d|\d{16}|[\d.]+[eE]\+?\d{3})/;

/**
 * JSON.parse, except where a float would change what was typed. Ids such as 007 or one of 20 digits become text, and
 * `onQuoted` is told. A tool call's `arguments` that hold a number such as 1.0 become JSON text, as OpenAI writes them.
 */
export function parseExactJson(json: string, onQuoted: () => void = () => {}): unknown {
  if (!MAY_LOSE_DIGITS.test(json)) return JSON.parse(json);
  const pieces: string[] = [];
  let copied = 0;
  let examined = 0;
  let previous = ["", ""];
  for (const { 0: token, index } of json.matchAll(JSON_TOKEN)) {
    if (index < copied) continue;
    const opensCall = token === "{" && previous[0] === '"arguments"' && index >= examined;
    const call = opensCall ? argumentsAt(json, index) : undefined;
    examined = call?.end ?? examined;
    previous = [previous[1] ?? "", token];
    if (call ? call.text === undefined : !isLossyNumber(token)) continue;
    if (!call) onQuoted();
    pieces.push(json.slice(copied, index), JSON.stringify(call?.text ?? token));
    copied = call?.end ?? index + token.length;
  }
  return JSON.parse(pieces.join("") + json.slice(copied));
}

/** JSON that a row holds as text, which the file's own limit on nesting did not see. */
export function parseCellJson(text: string): unknown {
  if (jsonNestsDeeperThan(text, MAX_INNER_NESTING)) throw new Error(`it nests over ${MAX_INNER_NESTING} levels deep`);
  return parseExactJson(text);
}

/** The structure that a text spells out in JSON, or else the cell as it is. */
export function parseIfJson(cell: unknown): unknown {
  if (typeof cell !== "string" || !/^\s*[[{]/.test(cell)) return cell;
  try {
    return parseCellJson(cell);
  } catch {
    return cell;
  }
}

function isLossyNumber(token: string): boolean {
  if (/^-?\d+$/.test(token)) return /^-?0\d/.test(token) || !Number.isSafeInteger(Number(token));
  return Math.abs(Number(token)) === Number.POSITIVE_INFINITY;
}

/** The object at `start` as JSON.stringify would write it, but for its numbers. No text if none of those would change. */
function argumentsAt(json: string, start: number): { text?: string; end: number } {
  let text = "";
  let depth = 0;
  let lossy = false;
  for (const { 0: token, index } of json.slice(start).matchAll(JSON_TOKEN)) {
    const number = /^-?\d/.test(token);
    lossy ||= number && String(Number(token)) !== token;
    if (/^-?0\d+$/.test(token)) text += `"${token}"`;
    else text += token.startsWith('"') ? JSON.stringify(JSON.parse(token)) : token;
    if (token === "{") depth++;
    if (token !== "}" || --depth > 0) continue;
    const end = start + index + 1;
    if (!lossy) return { end };
    // Once inside a string, a syntax error would escape the caller's parse.
    JSON.parse(text);
    return { text, end };
  }
  return { end: json.length };
}
