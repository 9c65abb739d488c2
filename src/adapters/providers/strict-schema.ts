import { isRecord } from "../../domain/collections.ts";
import type { ChatRequest } from "../../ports/chat-model.ts";

const KEYWORDS = new Set([
  ...["type", "properties", "required", "additionalProperties", "items", "anyOf", "enum", "const"],
  ...["title", "description", "$schema"],
]);

/** Whether OpenAI and Anthropic can both enforce the schema. They answer 400 to many valid JSON Schemas. */
export function isStrictSchema(schema: Readonly<Record<string, unknown>>): boolean {
  return schema.type === "object" && isClosed(schema);
}

/** Moves a schema that is not strict into a system message, for a provider that accepts only strict schemas. */
export function withSchemaInPrompt(request: ChatRequest): ChatRequest {
  const { schema, messages } = request;
  if (!schema || isStrictSchema(schema)) return request;
  const content = `Reply with JSON alone, valid against this JSON Schema:\n${JSON.stringify(schema)}`;
  return { ...request, schema: undefined, messages: [...messages, { role: "system", content }] };
}

function isClosed(schema: unknown): boolean {
  if (!isRecord(schema) || !Object.keys(schema).every((keyword) => KEYWORDS.has(keyword))) return false;
  if (Array.isArray(schema.anyOf)) return schema.anyOf.every(isClosed);
  const types = [schema.type].flat();
  if (types.includes("array")) return isClosed(schema.items);
  if (!types.includes("object")) return schema.type !== undefined;
  const { properties, required, additionalProperties } = schema;
  if (additionalProperties !== false || !isRecord(properties) || !Array.isArray(required)) return false;
  return Object.entries(properties).every(([name, property]) => required.includes(name) && isClosed(property));
}
