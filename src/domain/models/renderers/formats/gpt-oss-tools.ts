import { z } from "zod";
import type { Tool } from "../../../chat/message.ts";
import { dumps } from "../python.ts";

const listSchema = z.array(z.unknown()).optional().catch(undefined);

/** The JSON Schema keywords that the gpt-oss template renders. A keyword with a malformed value is ignored. */
const keywordsSchema = z
  .object({
    type: z.unknown().optional(),
    oneOf: listSchema,
    enum: listSchema,
    items: z.unknown().optional(),
    properties: z.record(z.string(), z.unknown()).optional().catch(undefined),
    required: listSchema,
    nullable: z.unknown().optional(),
    description: z.string().optional().catch(undefined),
    default: z.unknown().optional(),
  })
  .catch({});
type Keywords = z.infer<typeof keywordsSchema>;

/** The gpt-oss template leaks its own indentation into the prompt in these two places, so the renderer does too. */
const BEFORE_NESTED_TYPE = `\n${" ".repeat(16)}`;
const BEFORE_VARIANT_DEFAULT = " ".repeat(20);
/** A list whose items have a longer type than this is declared as `any[]`. */
const LONGEST_ITEM_TYPE = 50;

const comment = (text: string | undefined): string => (text ? `// ${text}\n` : "");
const bare = (value: unknown): string => (typeof value === "string" ? value : dumps(value));

/** Declares tools as TypeScript types, as the Harmony format does. */
export function functionsNamespace(tools: readonly Tool[]): string {
  const types = tools.map(
    ({ function: { name, description, parameters } }) =>
      `${description === undefined ? "" : `// ${description}\n`}type ${name} = ${parameterList(keywordsSchema.parse(parameters))} => any;`,
  );
  return `## functions\n\nnamespace functions {\n\n${types.join("\n\n")}\n\n} // namespace functions`;
}

function parameterList(schema: Keywords): string {
  const lines = fieldsOf(schema).map(
    ({ label, field }) => `${comment(field.description)}${label}${typeOf(field)}${defaultOf(field)},\n`,
  );
  return lines.length === 0 ? "()" : `(_: {\n${lines.join("")}})`;
}

function defaultOf(field: Keywords): string {
  if (field.default === undefined) return "";
  if (field.enum?.length) return `, // default: ${bare(field.default)}`;
  return field.oneOf?.length ? `// default: ${bare(field.default)}` : `, // default: ${dumps(field.default)}`;
}

function fieldsOf({ properties = {}, required = [] }: Keywords): { label: string; field: Keywords }[] {
  return Object.entries(properties).map(([name, field]) => ({
    label: `${name}${required.includes(name) ? "" : "?"}: `,
    field: keywordsSchema.parse(field),
  }));
}

function typeOf(schema: Keywords): string {
  const orNull = schema.nullable ? " | null" : "";
  if (schema.type === "array") return `${itemType(keywordsSchema.parse(schema.items))}[]${orNull}`;
  if (Array.isArray(schema.type) && schema.type.length > 0) return schema.type.join(" | ");
  if (schema.oneOf?.length) return schema.oneOf.map((json) => variantType(keywordsSchema.parse(json))).join(" | \n");
  if (schema.type === "string") {
    return schema.enum?.length ? schema.enum.map((value) => `"${bare(value)}"`).join(" | ") : `string${orNull}`;
  }
  if (schema.type !== "object") return scalarType(schema) ?? "any";
  const fields = fieldsOf(schema).map(({ label, field }) => label + BEFORE_NESTED_TYPE + typeOf(field));
  return fields.length === 0 ? "object" : `{\n${fields.join(", ")}}`;
}

function scalarType({ type }: Keywords): string | undefined {
  if (type === "integer") return "number";
  return type === "string" || type === "number" || type === "boolean" ? type : undefined;
}

function itemType(items: Keywords): string {
  const type = scalarType(items) ?? typeOf(items);
  return type === "object | object" || [...type].length > LONGEST_ITEM_TYPE ? "any" : type;
}

function variantType(variant: Keywords): string {
  const fallback =
    variant.default === undefined ? "" : `${BEFORE_VARIANT_DEFAULT}// default: ${dumps(variant.default)}`;
  return typeOf(variant) + (variant.description ? `// ${variant.description}` : "") + fallback;
}
