import { range } from "../../../domain/collections.ts";

const LEAP_YEAR = String.raw`([1-9]\d(0[48]|[2468][048]|[13579][26])|([2468][048]|[13579][26])00)`;
const DAY = String.raw`((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)`;
const DATE = String.raw`([1-9]\d{3}-${DAY}|${LEAP_YEAR}-02-29)`;
const HOUR_AND_MINUTE = String.raw`([01]\d|2[0-3]):[0-5]\d`;
const TIME = String.raw`${HOUR_AND_MINUTE}:[0-5]\d(\.\d{1,9})?(Z|[+-]${HOUR_AND_MINUTE})`;

/** One or more of three units, in order and with none skipped between them, as RFC 3339 writes a duration. */
const units = (a: string, b: string, c: string): string =>
  `(#${a}(#${b}(#${c})?)?|#${b}(#${c})?|#${c})`.replaceAll("#", String.raw`\d{1,9}`);
const CLOCK_DURATION = `T${units("H", "M", "S")}`;

const HEX = "[0-9a-fA-F]";
const OCTET = String.raw`(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const GROUP = `${HEX}{1,4}`;
/** An IPv6 address that has `::` after this many groups. */
const shortenedAfter = (count: number): string =>
  `${count > 0 ? `(${GROUP}:){${count}}` : ":"}:${count < 7 ? `(${GROUP}(:${GROUP}){0,${6 - count}})?` : ""}`;

const LABEL = "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?";
const PATH_CHARACTER = String.raw`([\w.~!$&'()*+,;=:@-]|%${HEX}{2})`;
const QUERY = `(${PATH_CHARACTER}|[/?])*`;
const URI_START = String.raw`(file:///${PATH_CHARACTER}+|[a-z][a-z0-9+.-]{0,15}:(//${LABEL}(\.${LABEL})*(:\d{1,5})?|${PATH_CHARACTER}+))`;

/**
 * For the formats that OpenAI enforces, and `uri`, a pattern for their usual spellings. Every text that matches is
 * valid.
 */
export const STRING_FORMATS: ReadonlyMap<unknown, { readonly pattern: string; readonly maxLength?: number }> = new Map([
  ["date", { pattern: DATE }],
  ["time", { pattern: TIME }],
  ["date-time", { pattern: `${DATE}T${TIME}` }],
  ["duration", { pattern: String.raw`P(${units("Y", "M", "D")}(${CLOCK_DURATION})?|${CLOCK_DURATION}|\d{1,9}W)` }],
  ["uuid", { pattern: `${HEX}{8}(-${HEX}{4}){3}-${HEX}{12}` }],
  ["ipv4", { pattern: String.raw`${OCTET}(\.${OCTET}){3}` }],
  ["ipv6", { pattern: [`${GROUP}(:${GROUP}){7}`, ...range(8).map(shortenedAfter)].join("|") }],
  ["hostname", { pattern: String.raw`${LABEL}(\.${LABEL})*`, maxLength: 253 }],
  ["email", { pattern: String.raw`[\w+-]+([.'][\w+-]+)*@(${LABEL}\.)+[A-Za-z]{2,24}`, maxLength: 254 }],
  ["uri", { pattern: String.raw`${URI_START}(/${PATH_CHARACTER}*)*(\?${QUERY})?(#${QUERY})?` }],
]);
