import { z } from "zod";
import { type Message, type Tool, textOf, thinkingOf } from "../../../chat/message.ts";
import type { ChatFormat, MessageContext, ParsedMessage, QuoteControlTokens, RenderedTurn } from "../chat-format.ts";
import { dumps } from "../python.ts";
import { answeredCall, argumentsJson, type RawToolCall, toParsedMessage } from "../tool-calls.ts";

const ASSISTANT = "<|start|>assistant";
const TOOL_ROUTING = "Calls to these tools must go to the commentary channel: 'functions'.";

const turn = (role: string, text: string): RenderedTurn => ({
  header: `<|start|>${role}`,
  body: `<|message|>${text}<|end|>`,
});
const instructions = (text: string): string => `# Instructions\n\n${text}\n\n`;

/** OpenAI's Harmony format. If `effort` is given, the chat opens with a system message that states it and the date. */
export function gptOss(
  effort: "low" | "medium" | "high" | undefined,
  quote: QuoteControlTokens,
  date: string,
): ChatFormat {
  function replyBody(reply: Message, { index, isLast, followsLastAnswer }: MessageContext): string {
    const thinking = quote(thinkingOf(reply));
    const text = quote(textOf(reply));
    // The gpt-oss template drops parallel calls after the first. Harmony allows one message each, so all are kept.
    const calls = (reply.tool_calls ?? []).map(
      (call) =>
        ` to=functions.${quote(call.function.name)}<|channel|>commentary json<|message|>${quote(argumentsJson(call, index))}<|call|>`,
    );
    const segments = thinking && followsLastAnswer ? [`<|channel|>analysis<|message|>${thinking}<|end|>`] : [];
    if (calls.length === 0) segments.push(`<|channel|>final<|message|>${text}${isLast ? "<|return|>" : "<|end|>"}`);
    // The template puts text that accompanies a call in the analysis channel, and rejects such text if there is also
    // reasoning. In that case the text goes in Harmony's commentary channel.
    else if (text) segments.push(`<|channel|>${thinking ? "commentary" : "analysis"}<|message|>${text}<|end|>`);
    return [...segments, ...calls].join(ASSISTANT);
  }

  return {
    markers: ["<|start|>", "<|channel|>", "<|message|>", "<|end|>"],
    stop: ["<|return|>", "<|call|>"],
    continuation: "<|start|>",
    opening(system, tools) {
      const routing = tools.length > 0 ? [TOOL_ROUTING] : [];
      const lines = effort ? [systemText(effort, date), ...routing] : routing;
      const declared = tools.length > 0 ? `# Tools\n\n${quote(functionsNamespace(tools))}` : "";
      const developer = (system ? instructions(system) : "") + declared;
      return [
        ...(lines.length > 0 ? [{ ...turn("system", lines.join("\n")), isSystem: false }] : []),
        ...(developer ? [{ ...turn("developer", developer), isSystem: system !== undefined }] : []),
      ];
    },
    turn(message, place) {
      if (message.role === "assistant") return { header: ASSISTANT, body: replyBody(message, place) };
      const text = textOf(message);
      if (message.role === "user") return turn("user", quote(text));
      if (message.role === "system") return turn("developer", instructions(quote(text)));
      const name = message.name || answeredCall(place)?.call.function.name || "unknown";
      return {
        header: `<|start|>functions.${quote(name.replace(/^functions\./, ""))} to=assistant`,
        body: `<|channel|>commentary<|message|>${quote(dumps(text))}<|end|>`,
      };
    },
    generationPrefix: () => [ASSISTANT],
    parseReply: read,
  };
}

function read(sampled: string): ParsedMessage {
  if (!/<\|(?:message|channel)\|>|^ to=/.test(sampled)) return toParsedMessage({ thinking: "", text: sampled });
  const said = { thinking: "", text: "" };
  const calls: RawToolCall[] = [];
  for (const raw of sampled.split(/<\|(?:end|call|return)\|>/)) {
    const [header = "", body] = raw.split("<|message|>");
    const recipient = /to=([^\s<]+)/.exec(header)?.[1];
    if (recipient) calls.push({ raw, name: /^functions\.(.+)/.exec(recipient)?.[1], json: body });
    else said[header.includes("<|channel|>analysis") ? "thinking" : "text"] += body ?? "";
  }
  return toParsedMessage(said, calls);
}

function systemText(effort: string, date: string): string {
  return `You are ChatGPT, a large language model trained by OpenAI.
Knowledge cutoff: 2024-06
Current date: ${date}

Reasoning: ${effort}

# Valid channels: analysis, commentary, final. Channel must be included for every message.`;
}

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
type SchemaKeywords = z.infer<typeof keywordsSchema>;

/** The gpt-oss template leaks its own indentation into the prompt in these two places, so the renderer does too. */
const BEFORE_NESTED_TYPE = `\n${" ".repeat(16)}`;
const BEFORE_VARIANT_DEFAULT = " ".repeat(20);
/** A list whose items have a longer type than this is declared as `any[]`. */
const LONGEST_ITEM_TYPE = 50;

const comment = (text: string | undefined): string => (text ? `// ${text}\n` : "");
const bare = (value: unknown): string => (typeof value === "string" ? value : dumps(value));

/** Declares tools as TypeScript types, as the Harmony format does. */
function functionsNamespace(tools: readonly Tool[]): string {
  const types = tools.map(
    ({ function: { name, description, parameters } }) =>
      `${description === undefined ? "" : `// ${description}\n`}type ${name} = ${parameterList(keywordsSchema.parse(parameters))} => any;`,
  );
  return `## functions\n\nnamespace functions {\n\n${types.join("\n\n")}\n\n} // namespace functions`;
}

function parameterList(schema: SchemaKeywords): string {
  const lines = fieldsOf(schema).map(
    ({ label, field }) => `${comment(field.description)}${label}${typeOf(field)}${defaultOf(field)},\n`,
  );
  return lines.length === 0 ? "()" : `(_: {\n${lines.join("")}})`;
}

function defaultOf(field: SchemaKeywords): string {
  if (field.default === undefined) return "";
  if (field.enum?.length) return `, // default: ${bare(field.default)}`;
  return field.oneOf?.length ? `// default: ${bare(field.default)}` : `, // default: ${dumps(field.default)}`;
}

function fieldsOf({ properties = {}, required = [] }: SchemaKeywords): { label: string; field: SchemaKeywords }[] {
  return Object.entries(properties).map(([name, field]) => ({
    label: `${name}${required.includes(name) ? "" : "?"}: `,
    field: keywordsSchema.parse(field),
  }));
}

function typeOf(schema: SchemaKeywords): string {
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

function scalarType({ type }: SchemaKeywords): string | undefined {
  if (type === "integer") return "number";
  return type === "string" || type === "number" || type === "boolean" ? type : undefined;
}

function itemType(items: SchemaKeywords): string {
  const type = scalarType(items) ?? typeOf(items);
  return type === "object | object" || [...type].length > LONGEST_ITEM_TYPE ? "any" : type;
}

function variantType(variant: SchemaKeywords): string {
  const fallback =
    variant.default === undefined ? "" : `${BEFORE_VARIANT_DEFAULT}// default: ${dumps(variant.default)}`;
  return typeOf(variant) + (variant.description ? `// ${variant.description}` : "") + fallback;
}
