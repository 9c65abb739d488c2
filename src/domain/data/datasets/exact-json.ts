import { jsonNestsDeeperThan, MAX_INNER_NESTING } from "../../text/json.ts";

/** Matches one JSON token. An unclosed string is a token too, or every quote inside it would restart the search. */
export const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d[\d.eE+-]*|\S/gs;
/** A quick test that lets most rows skip the slow path, because `JSON.parse` cannot change their numbers. */
const MAY_LOSE_DIGITS = /"arguments"\s*:\s*\{|[:,[]\s*-?(0\d|\d{16}|[\d.]+[eE]\+?\d{3})/;

/**
 * Like `JSON.parse`, but keeps numbers that a float would change. Numbers such as 007 or a 20-digit id become text, and
 * `onQuoted` is called. Tool call `arguments` that hold a number such as 1.0 become JSON text, as OpenAI writes them.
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

/** Parses JSON text stored inside a cell. It checks the depth, since the upload's nesting limit did not look inside. */
export function parseCellJson(text: string): unknown {
  if (jsonNestsDeeperThan(text, MAX_INNER_NESTING)) throw new Error(`it nests over ${MAX_INNER_NESTING} levels deep`);
  return parseExactJson(text);
}

/** Parses a cell whose text is a JSON list or object. Any other cell is returned unchanged. */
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

/** Finds the end of the object at `start`. If parsing would change one of its numbers, also returns its JSON text. */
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
    // Check this JSON now: the caller wraps it in a string, so the final parse would not see an error in it.
    JSON.parse(text);
    return { text, end };
  }
  return { end: json.length };
}
