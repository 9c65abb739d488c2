import { Ajv, type ErrorObject } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { LRUCache } from "lru-cache";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import { jsonNestsDeeperThan, MAX_INNER_NESTING } from "../../domain/text/json.ts";

export type JsonSchema = Readonly<Record<string, unknown>>;
/** `text` is the JSON as it was written, without any fence. */
export type CheckedJson = { readonly json: unknown; readonly text: string } | { readonly fault: string };

const FAULTS_SHOWN = 5;
const CODE_FENCE = /```(?:json)?(.*)```/is;

const checkers = new LRUCache<string, (text: string) => CheckedJson>({ max: 100 });

/** Reads a reply as JSON, bare or in a code fence, and checks it. Throws `invalid_request` for a bad schema. */
export function jsonChecker(schema: JsonSchema): (text: string) => CheckedJson {
  const key = JSON.stringify(schema);
  const checker = checkers.get(key) ?? compile(schema);
  checkers.set(key, checker);
  return checker;
}

function compile({ $schema: draft, ...schema }: JsonSchema): (text: string) => CheckedJson {
  // An instance each, so that two schemas with one $id do not meet.
  const Validator = /draft-0[67]/.test(String(draft)) ? Ajv : Ajv2020;
  const ajv = formats.default(new Validator({ allErrors: true, strict: false, logger: false }));
  try {
    // Ajv's own $async would make it return a promise, which would pass for true.
    const isValid = ajv.compile({ ...schema, $async: false });
    return (text) => {
      const read = readJson(text);
      return "fault" in read || isValid(read.json) ? read : { fault: describe(isValid.errors ?? []) };
    };
  } catch (error) {
    throw new TunesmithError("invalid_request", `The JSON schema cannot be used: ${messageOf(error)}.`);
  }
}

function readJson(text: string): CheckedJson {
  const bare = parse(text);
  const fenced = "fault" in bare ? CODE_FENCE.exec(text)?.[1] : undefined;
  return fenced === undefined ? bare : parse(fenced);
}

function parse(text: string): CheckedJson {
  if (jsonNestsDeeperThan(text, MAX_INNER_NESTING)) return { fault: `it nests over ${MAX_INNER_NESTING} levels deep` };
  try {
    return { json: JSON.parse(text), text: text.trim() };
  } catch (error) {
    return { fault: `it is not JSON (${messageOf(error)})` };
  }
}

function describe(errors: readonly ErrorObject[]): string {
  const faults = errors.slice(0, FAULTS_SHOWN).map(({ instancePath, message, params }) => {
    const detail = params.allowedValues ?? params.additionalProperty;
    return `${instancePath || "the value"} ${message}${detail === undefined ? "" : `: ${JSON.stringify(detail)}`}`;
  });
  return faults.join("; ");
}
