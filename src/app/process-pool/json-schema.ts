import { Ajv, type ErrorObject, type ValidateFunction } from "ajv";
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { LRUCache } from "lru-cache";
import { getOrCreate } from "../../domain/collections.ts";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import type { JsonCheckResult, JsonSchema } from "../../domain/offloading.ts";
import { jsonNestsDeeperThan, MAX_INNER_NESTING } from "../../domain/text/json.ts";
import { runWithTimeout } from "./run-with-timeout.ts";

const CHECK_MS = 1000;
const FAULTS_SHOWN = 5;
const CODE_FENCE = /```(?:json)?(.*)```/is;

const validators = new LRUCache<string, ValidateFunction>({ max: 100 });

/** Compiles a JSON schema, and throws `invalid_request` if it is invalid. */
export function compileSchema(schema: JsonSchema): true {
  validatorOf(schema);
  return true;
}

/** Validates JSON text against a schema, or returns undefined on a timeout. Compile time is not counted. */
export function checkJson(schema: JsonSchema, text: string): JsonCheckResult | undefined {
  const isValid = validatorOf(schema);
  const read = readJson(text);
  if ("fault" in read) return read;
  return runWithTimeout(CHECK_MS, () => (isValid(read.json) ? read : { fault: describe(isValid.errors ?? []) }));
}

function validatorOf(schema: JsonSchema): ValidateFunction {
  return getOrCreate(validators, JSON.stringify(schema), () => compile(schema));
}

function compile({ $schema: draft, ...schema }: JsonSchema): ValidateFunction {
  // Each schema gets its own Ajv instance, so that two schemas with the same $id do not collide.
  const Validator = /draft-0[67]/.test(String(draft)) ? Ajv : Ajv2020;
  const ajv = formats.default(new Validator({ allErrors: true, strict: false, logger: false }));
  try {
    // With $async, the validator would return a promise, which is truthy even for invalid data.
    return ajv.compile({ ...schema, $async: false });
  } catch (error) {
    throw new TunesmithError("invalid_request", `The JSON schema cannot be used: ${messageOf(error)}.`);
  }
}

/** Parses JSON text, which may be wrapped in a code fence. */
export function readJson(text: string): JsonCheckResult {
  const bare = parse(text);
  const fenced = "fault" in bare ? CODE_FENCE.exec(text)?.[1] : undefined;
  return fenced === undefined ? bare : parse(fenced);
}

function parse(text: string): JsonCheckResult {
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
