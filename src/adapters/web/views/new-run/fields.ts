/** The subset of JSON Schema that the form reads. */
export interface FormJsonSchema {
  readonly type?: string | readonly string[];
  readonly description?: string;
  readonly default?: unknown;
  readonly enum?: readonly string[];
  readonly properties?: Readonly<Record<string, FormJsonSchema>>;
  readonly required?: readonly string[];
  readonly items?: FormJsonSchema;
  readonly anyOf?: readonly FormJsonSchema[];
  readonly oneOf?: readonly FormJsonSchema[];
}

export interface RunSpecOpenApi {
  readonly paths: {
    readonly "/v1/runs": { post: { requestBody: { content: { "application/json": { schema: FormJsonSchema } } } } };
  };
}

export type FormControlType =
  "model" | "dataset" | "eval" | "column" | "choice" | "boolean" | "number" | "line" | "prose" | "yaml";

export interface SpecField {
  /** The field's path in the spec, as the service's errors write it: `epochs`, `columns.input`. */
  readonly key: string;
  readonly control: FormControlType;
  readonly required: boolean;
  readonly description: string | undefined;
  readonly default: unknown;
  /** The allowed values of a choice, or the `type` values that the items of a YAML list can have. */
  readonly options: readonly string[];
  /** The keys of a YAML object, or of each item of a YAML list. */
  readonly innerKeys: readonly string[];
}

/** The spec objects that get one form field for each of their keys. Other objects are typed as YAML. */
const FLATTENED_KEYS = new Set(["columns", "generation", "source"]);

/** The spec keys that the service fills in when it resolves a spec, and that the form therefore hides. */
const SERVER_FILLED_KEYS = new Set(["eval_hash", "inputs", "module"]);

const TEXT_CONTROLS: Readonly<Record<string, FormControlType>> = {
  base_model: "model",
  model: "model",
  teacher: "model",
  dataset: "dataset",
  test_dataset: "dataset",
  "source.dataset": "dataset",
  eval: "eval",
  system_prompt: "prose",
  teacher_prompt: "prose",
  template: "prose",
};

/** Returns the form fields for a run kind's spec, in the schema's order. */
export function fieldsOf(document: RunSpecOpenApi, kind: string): SpecField[] {
  const specs = document.paths["/v1/runs"].post.requestBody.content["application/json"].schema;
  const spec = specs.anyOf?.find(({ properties }) => properties?.kind?.enum?.includes(kind));
  return Object.entries(spec?.properties ?? {}).flatMap(([key, schema]) => {
    if (key === "kind" || SERVER_FILLED_KEYS.has(key)) return [];
    if (!FLATTENED_KEYS.has(key)) return [toField(key, schema, spec?.required?.includes(key))];
    return Object.entries(schema.properties ?? {}).map(([name, inner]) => toField(`${key}.${name}`, inner));
  });
}

function toField(key: string, schema: FormJsonSchema, required = false): SpecField {
  const options = schema.type === "boolean" ? ["true", "false"] : (schema.enum ?? typesOf(schema.items ?? schema));
  const innerKeys = Object.keys((schema.items ?? schema).properties ?? {});
  const { description } = schema;
  return { key, control: controlOf(key, schema), required, description, default: schema.default, options, innerKeys };
}

function controlOf(key: string, schema: FormJsonSchema): FormControlType {
  if (schema.enum) return "choice";
  if (schema.type === "boolean") return "boolean";
  if (schema.type === "number" || schema.type === "integer") return "number";
  if (schema.type !== "string") return "yaml";
  return key.startsWith("columns.") ? "column" : (TEXT_CONTROLS[key] ?? "line");
}

function typesOf(schema: FormJsonSchema): readonly string[] {
  return (schema.anyOf ?? schema.oneOf)?.flatMap(typesOf) ?? schema.properties?.type?.enum ?? [];
}
