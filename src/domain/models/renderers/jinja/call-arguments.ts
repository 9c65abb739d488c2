import { escapeRegExp, sharedPrefixLength } from "../../../chat/tokens.ts";
import { type JsonRead, LiteralReader, matchAt } from "./literals.ts";
import { KEYS, patternOf, SPACE, VALUE } from "./sample-replies.ts";

/** How a template writes a call's arguments. */
export interface ArgumentSyntax {
  /** Where the arguments start and end in the sample. */
  readonly start: number;
  readonly end: number;
  /** Reads the arguments at an offset. `closer` is the pattern of what follows them, and `schema` is the tool's. */
  read(text: string, at: number, closer: string, schema: unknown): JsonRead;
}

/**
 * Finds the syntax from two samples of a call: one has `VALUE` under both `KEYS`, and the other has a number under the
 * first. Undefined if the arguments are not written in order.
 */
export function argumentSyntax(sample: string, withNumber: string): ArgumentSyntax | undefined {
  const [first, second] = KEYS;
  const found = new RegExp(`^(.*?)${first}(.*?)${VALUE}(.*?)${second}.*?${VALUE}`, "s").exec(sample);
  if (!found) return undefined;
  const [{ length }, before = "", afterKey = "", between = ""] = found;

  const [, keyQuote = "", quote] = /^(["']?)\s*[:=]\s*(["']|<[^<>]+>)$/.exec(afterKey) ?? [];
  if (quote && between.startsWith(quote)) {
    return {
      start: before.length - keyQuote.length,
      end: length + quote.length,
      read: (text, at) => new LiteralReader(text, quote.length > 1 ? quote : undefined).members(at),
    };
  }

  // Each argument has its own tags. What comes before both keys opens one, and the rest of the gap closes one.
  const opens = sharedPrefixLength(before.split("").reverse(), between.split("").reverse());
  const [open, close] = [between.slice(between.length - opens), between.slice(0, between.length - opens)];
  if (!open.trim() || !close.trim()) return undefined;
  const afterNumberKey = withNumber.slice(withNumber.indexOf(first) + first.length);
  const statesType = !afterNumberKey.startsWith(afterKey);
  const typeWord = statesType ? afterKey.slice(sharedPrefixLength(afterKey, afterNumberKey)).match(/^\w+/)?.[0] : "";
  const typeAt = sharedPrefixLength(afterKey, afterNumberKey);
  const header = typeWord
    ? `${patternOf(afterKey.slice(0, typeAt))}(?<type>\\w+)${beforeValue(afterKey.slice(typeAt + typeWord.length))}`
    : beforeValue(afterKey);
  const [, padding = "", closeTag = ""] = /^(\s*)(.*)$/s.exec(close) ?? [];
  const member = `${patternOf(open)}(?<key>[^<>\\n]*?)${header}(?<value>.*?)(?:${padding})?${escapeRegExp(closeTag.trimEnd())}`;

  return {
    start: before.length - opens,
    end: length + close.trimEnd().length,
    read(text, from, closer, schema) {
      const members: string[] = [];
      for (let end = from; ; ) {
        const match = matchAt(`${SPACE}${member}(?=${SPACE}(?:${patternOf(open)}|${closer}))`, text, end);
        if (!match) return { json: `{${members.join(", ")}}`, end };
        const { key = "", type, value = "" } = match.groups ?? {};
        const types = typeWord ? (type === typeWord ? ["string"] : []) : typesOf(propertyOf(schema, key));
        members.push(`${JSON.stringify(key)}: ${typedJson(value, types)}`);
        end += match[0].length;
      }
    },
  };
}

/** The pattern of the text before a value. It takes no more white space than the template writes, as that is data. */
function beforeValue(piece: string): string {
  const tags = piece.trimEnd();
  return `${patternOf(tags)}(?:${piece.slice(tags.length)})?`;
}

/** Turns a value that has no quotes into JSON. `123` is a string if that is allowed and a number is not. */
function typedJson(value: string, types: readonly string[]): string {
  const trimmed = value.trim();
  const literal = new LiteralReader(trimmed).value(0);
  if (literal?.end !== trimmed.length) return JSON.stringify(value);
  const parsed: unknown = JSON.parse(literal.json);
  const type = parsed === null ? "null" : Array.isArray(parsed) ? "array" : typeof parsed;
  const isAllowed =
    !types.includes("string") || types.includes(type) || (type === "number" && types.includes("integer"));
  return isAllowed && type !== "string" ? literal.json : JSON.stringify(value);
}

function propertyOf(schema: unknown, key: string): unknown {
  return Object(Object(schema).properties)[key];
}

function typesOf(schema: unknown): string[] {
  const { type, anyOf, oneOf, enum: values }: Record<string, unknown> = Object(schema);
  return [
    ...[type ?? []].flat().map(String),
    ...[anyOf ?? [], oneOf ?? []].flat().flatMap(typesOf),
    ...[values ?? []].flat().map((value) => typeof value),
  ];
}
