import type { Tool } from "../../../chat/message.ts";
import { byKey } from "../../../collections.ts";
import { dumpsSorted, pythonJson } from "../python.ts";

/** The keywords of JSON Schema that Kimi's declarations show, besides the limits. */
interface Schema {
  readonly $ref?: string;
  readonly $defs?: Readonly<Record<string, Schema>>;
  readonly type?: string | readonly string[];
  readonly description?: string;
  readonly default?: unknown;
  readonly anyOf?: readonly Schema[];
  readonly enum?: readonly unknown[];
  readonly items?: Schema;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
  readonly additionalProperties?: Schema | boolean;
}

const LIMITS: Readonly<Record<string, readonly string[]>> = {
  string: ["maxLength", "minLength", "pattern"],
  number: ["maximum", "minimum"],
  integer: ["maximum", "minimum"],
  array: ["maxItems", "minItems"],
};
const TYPE_NAMES: Readonly<Record<string, string>> = { integer: "number", object: "{}", array: "Array<any>" };

/** Declares tools as TypeScript types, which the tokenizers of Kimi K2.5 and K2.6 do in Python code. */
export function typescriptDeclarations(tools: readonly Tool[]): string {
  return `# Tools\n\n## functions\nnamespace functions {\n${tools.map(declaration).join("\n")}\n}\n`;
}

function declaration({ function: { name, description, parameters = {} } }: Tool): string {
  const schema: Schema = parameters;
  const isRecursive = JSON.stringify(schema).includes('"$ref":"#"');
  const named = Object.entries(schema.$defs ?? {}).map(
    ([type, each]) => `${comment(each.description, "")}interface ${type} ${typeOf(each, "")}\n`,
  );
  const own = isRecursive
    ? `interface parameters ${objectType({ ...schema, additionalProperties: undefined }, "")}\n`
    : "";
  const given = isRecursive ? "parameters" : objectType(schema, "");
  return `${own}${named.join("")}${comment(description, "")}type ${name} = (_: ${given}) => any;`;
}

function typeOf(schema: Schema | boolean, indent: string): string {
  if (typeof schema === "boolean") return schema ? "any" : "null";
  const { $ref, anyOf, enum: values, type = "any", items = {} } = Object(schema) as Schema;
  if ($ref) return $ref === "#" ? "parameters" : String($ref).replace(/.*\//, "");
  if (Array.isArray(anyOf)) return anyOf.map((each) => typeOf(each, indent)).join(" | ");
  if (Array.isArray(values))
    return values.map((each) => (typeof each === "string" ? `"${each}"` : printed(each))).join(" | ");
  if (type === "object") return objectType(schema, indent);
  if (type !== "array")
    return [type]
      .flat()
      .map((each) => TYPE_NAMES[each] ?? each)
      .join(" | ");
  const notes = notesOn(items, `${indent}  `);
  if (!notes) return `Array<${typeOf(items, indent)}>`;
  return `Array<\n${notes}${indent}  ${typeOf(items, `${indent}  `)}\n${indent}>`;
}

/** The required properties come first, and each group is in alphabetical order. */
function objectType({ properties, required, additionalProperties: others }: Schema, indent: string): string {
  const inner = `${indent}  `;
  const isRequired = (key: string): boolean => Array.isArray(required) && required.includes(key);
  const fields = Object.entries(properties ?? {})
    .sort(byKey)
    .sort(([a], [b]) => Number(isRequired(b)) - Number(isRequired(a)))
    .map(([key, schema]) => {
      const { default: usual = null } = Object(schema) as Schema;
      const shown = typeof usual === "boolean" ? printed(usual) : pythonJson(dumpsSorted(usual));
      const notes = notesOn(schema, inner) + (usual === null ? "" : `${inner}// Default: ${shown}\n`);
      return `${notes}${inner}${key}${isRequired(key) ? "" : "?"}: ${typeOf(schema, inner)}`;
    });
  if (others !== undefined) fields.push(`${inner}[k: string]: ${others ? typeOf(others, inner) : "never"}`);
  return fields.length > 0 ? `{\n${fields.join(",\n")}\n${indent}}` : "{}";
}

function notesOn(schema: Schema, indent: string): string {
  const { description, type, $ref, anyOf, enum: values, ...rest }: Record<string, unknown> = Object(schema);
  const shown = $ref || anyOf || values || typeof type !== "string" ? [] : (LIMITS[type] ?? []);
  const limits = shown.filter((key) => key in rest).map((key) => `${key}: ${printed(rest[key])}`);
  return comment(description, indent) + comment(limits.join(", "), indent);
}

function comment(text: unknown, indent: string): string {
  const lines = text ? String(text).split("\n") : [];
  return lines.map((line) => (line ? `${indent}// ${line}\n` : "\n")).join("");
}

/** Python's `str` of a scalar. */
function printed(value: unknown): string {
  if (typeof value === "boolean") return value ? "True" : "False";
  return value === null ? "None" : String(value);
}
