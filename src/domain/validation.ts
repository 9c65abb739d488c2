import { z } from "zod";
import { isRecord } from "./collections.ts";
import { type ErrorCode, type Fault, hasCode, TunesmithError } from "./errors.ts";
import { didYouMean } from "./text/nearest.ts";

/** Parses user input, or throws an error that lists each problem with its key and a spelling suggestion. */
export function validate<Schema extends z.ZodType>(schema: Schema, value: unknown, code: ErrorCode): z.output<Schema> {
  const parsed = schema.safeParse(value, { error: issueMessage });
  if (parsed.success) return parsed.data;
  throw faultsError(
    code,
    parsed.error.issues.flatMap((issue) => faultsOf(issue, [])),
  );
}

export function specError(where: string, message: string): TunesmithError {
  return faultsError("invalid_spec", [{ where, message }]);
}

/** An `invalid_spec` error that names no key, for checks whose caller knows the place in the spec. */
export function invalidSpec(message: string): TunesmithError {
  return new TunesmithError("invalid_spec", message);
}

/** Awaits the validation of one part of a request, and prefixes any error with the name of that part. */
export async function withErrorPrefix<T>(part: string, check: Promise<T>): Promise<T> {
  try {
    return await check;
  } catch (cause) {
    if (!(cause instanceof TunesmithError)) throw cause;
    const faults = cause.faults.map(({ where, message }) => ({ where: where ? `${part}: ${where}` : part, message }));
    throw new TunesmithError(cause.code, `${part}: ${cause.message}`, { faults, cause });
  }
}

/**
 * Runs a check, and reports any TunesmithError that it throws at `where` in the spec. The error keeps its code, except
 * that `asInvalidSpec` becomes `invalid_spec`.
 */
export async function checkAt<T>(
  where: string,
  check: () => T | Promise<T>,
  { prefix = "", asInvalidSpec }: { prefix?: string; asInvalidSpec: ErrorCode },
): Promise<T> {
  try {
    return await check();
  } catch (cause) {
    if (!(cause instanceof TunesmithError)) throw cause;
    const message = prefix + cause.message;
    const code = cause.code === asInvalidSpec ? "invalid_spec" : cause.code;
    throw new TunesmithError(code, `${where}: ${message}`, { faults: [{ where, message }], cause });
  }
}

/** Makes a rejection handler that turns errors with these codes into an `invalid_spec` error at `where`. */
export function rethrowAt(where: string, ...codes: ErrorCode[]): (error: unknown) => never {
  return (error) => {
    throw hasCode(error, ...codes) ? specError(where, error.message) : error;
  };
}

function faultsError(code: ErrorCode, faults: readonly Fault[]): TunesmithError {
  const lines = faults.map(({ where, message }) => (where ? `${where}: ${message}` : message));
  return new TunesmithError(code, lines.join("\n"), { faults });
}

function issueMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "unrecognized_keys" && issue.inst instanceof z.ZodObject) {
    const known = Object.keys(issue.inst.shape);
    const advice = (key: string): string => didYouMean(key, known) || ` The keys are: ${known.join(", ")}.`;
    // Zod allows one message for all unknown keys of an object, so each key gets a line and `faultsOf` splits them.
    return issue.keys.map((key) => `unknown key.${advice(key)}`).join("\n");
  }
  if (issue.code === "invalid_value") return expectedOneOf(issue.values, issue.input);
  if (issue.code === "invalid_union" && issue.discriminator && Array.isArray(issue.options) && isRecord(issue.input)) {
    return expectedOneOf(issue.options, issue.input[issue.discriminator]);
  }
  return issue.code === "invalid_type" && issue.input === undefined ? "this key is required." : undefined;
}

function expectedOneOf(values: readonly unknown[], given: unknown): string {
  const options = values.map(String);
  return `expected one of: ${options.join(", ")}.${typeof given === "string" ? didYouMean(given, options) : ""}`;
}

function faultsOf(issue: z.core.$ZodIssue, parent: readonly PropertyKey[]): Fault[] {
  const path = [...parent, ...issue.path];
  if (issue.code === "unrecognized_keys") {
    const lines = issue.message.split("\n");
    return issue.keys.map((key, i) => ({
      where: z.core.toDotPath([...path, key]),
      message: lines[i] ?? issue.message,
    }));
  }
  if (issue.code === "invalid_union") {
    // Assume that the user meant the first branch of the union that accepts a value of this type.
    const meant = issue.errors.find((faults) => faults.some((f) => f.code !== "invalid_type" || f.path.length > 0));
    if (meant) return meant.flatMap((inner) => faultsOf(inner, path));
  }
  return [{ where: z.core.toDotPath(path), message: issue.message }];
}
