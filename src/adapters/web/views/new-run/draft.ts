import { parse } from "yaml";
import { type Fault, messageOf } from "../../../../domain/errors.ts";
import type { SpecField } from "./fields.ts";

/** The text typed into each field of the form, by spec key. A blank field leaves the key to the service's default. */
export type SpecDraft = Readonly<Record<string, string>>;

export type FormSpec = Record<string, unknown>;

const ALIASES: Readonly<Record<string, string>> = { base_model: "model", "source.dataset": "dataset" };

/** Returns a spec key's name in the URL. The name is shared by all run kinds, so `model` also fills `base_model`. */
export function shortName(key: string): string {
  return ALIASES[key] ?? key.replace(/^columns\./, "");
}

/** Reads the fields' texts from a query such as `model=M&input=C&epochs=3`, by short name or else by spec key. */
export function draftOf(fields: readonly SpecField[], query: Readonly<Record<string, string | undefined>>): SpecDraft {
  return Object.fromEntries(fields.map(({ key }) => [key, query[shortName(key)] ?? query[key] ?? ""]));
}

/**
 * Builds a spec from the form.
 * The faults are only the fields that could not be parsed; the service validates the rest.
 */
export function toSpec(
  kind: string,
  fields: readonly SpecField[],
  draft: SpecDraft,
): { spec: FormSpec; faults: Fault[] } {
  const spec: FormSpec = { kind };
  const faults: Fault[] = [];
  for (const field of fields) {
    const text = draft[field.key] ?? "";
    if (text.trim() === "") continue;
    try {
      const [key = "", inner] = field.key.split(".");
      const value = parseField(field, text);
      spec[key] = inner === undefined ? value : { ...(spec[key] as FormSpec | undefined), [inner]: value };
    } catch (error) {
      // Only the first line of the YAML parser's message is kept. The rest quotes the text, which is already on screen.
      faults.push({ where: field.key, message: messageOf(error).replace(/:\n.*/s, ".") });
    }
  }
  return { spec, faults };
}

function parseField({ control }: SpecField, text: string): unknown {
  switch (control) {
    case "yaml":
    case "boolean":
      // The round trip through JSON rejects the cycles that YAML aliases can create.
      return JSON.parse(JSON.stringify(parse(text, { logLevel: "error" })));
    case "number":
      if (!Number.isFinite(Number(text))) throw new Error("expected a number, such as 32, 0.1 or 5e-4.");
      return Number(text);
    case "prose":
    case "column":
      return text;
    default:
      return text.trim();
  }
}

/** The key for error messages that belong to no single field. */
export const WHOLE_FORM = "";

interface SpecRejection {
  readonly message: string;
  readonly faults: readonly Fault[];
}

/**
 * Returns an error's faults.
 * An unknown model or dataset has none, so its field is found from the name in the message.
 */
export function faultsOf(
  { message, faults }: SpecRejection,
  fields: readonly SpecField[],
  draft: SpecDraft,
): readonly Fault[] {
  if (faults.length > 0) return faults;
  const named = fields.find(({ key, control }) => message.includes(`no ${control} "${draft[key]?.trim()}"`));
  return [{ where: named?.key ?? WHOLE_FORM, message }];
}

/** Returns the error message to show beside each field, by spec key. */
export function messagesByField(faults: readonly Fault[], fields: readonly SpecField[]): Map<string, string> {
  const placed = new Map<string, string>();
  for (const { where, message } of faults) {
    const key = fields.find(({ key }) => isWithin(where, key) || isWithin(key, where))?.key ?? WHOLE_FORM;
    const line = where === key ? message.replace(/^./, (first) => first.toUpperCase()) : `${where}: ${message}`;
    placed.set(key, placed.has(key) ? `${placed.get(key)}\n${line}` : line);
  }
  return placed;
}

function isWithin(path: string, parent: string): boolean {
  return path === parent || path.startsWith(`${parent}.`) || path.startsWith(`${parent}[`);
}

/** Returns a curl command for a POSIX shell. It reads the API key from the environment, so it is safe to share. */
export function curlCommand(origin: string, spec: FormSpec, needsKey: boolean): string {
  return [
    `curl ${quote(`${origin}/v1/runs`)}`,
    ...(needsKey ? ['-H "Authorization: Bearer $TUNESMITH_API_KEY"'] : []),
    "-H 'Content-Type: application/json'",
    `-d ${quote(JSON.stringify(spec, null, 2))}`,
  ].join(" \\\n  ");
}

function quote(word: string): string {
  return `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
