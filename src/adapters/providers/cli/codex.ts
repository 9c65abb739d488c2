import { z } from "zod";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import { errorFromBody, parseWire } from "../failures.ts";
import { withSchemaInPrompt } from "../strict-schema.ts";
import { systemPrompt } from "../turns.ts";
import type { AgentCli } from "./agent.ts";
import { promptOf } from "./agent.ts";

const SCHEMA_FILE = "schema.json";

/**
 * Codex has no single switch for its tools, so each is turned off. The read-only sandbox and the check for `TOOL_ITEMS`
 * catch any that this list misses.
 */
const FEATURES_OFF = [
  "shell_tool",
  "unified_exec",
  "view_image",
  "apps",
  "plugins",
  "multi_agent",
  "browser_use",
  "computer_use",
];
const TOOL_ITEMS = new Set(["command_execution", "file_change", "mcp_tool_call", "web_search"]);

/** These settings keep a project's AGENTS.md and the list of skills out of the prompt. */
const INSTRUCTIONS_OFF = [
  "project_doc_max_bytes=0",
  "skills.include_instructions=false",
  "skills.bundled.enabled=false",
];

const QUOTA_EXHAUSTED = /hit your (usage limit|spend cap)|out of credits|^Quota exceeded|^To use Codex with your/;
const TOO_LONG = /ran out of room in the model's context window/;

const eventSchema = z.object({
  type: z.string(),
  item: z.object({ type: z.string(), text: z.string().optional(), message: z.string().optional() }).optional(),
  usage: z.object({ input_tokens: z.number(), output_tokens: z.number() }).nullish(),
  error: z.object({ message: z.string() }).optional(),
  message: z.string().optional(),
});

export const codexCli: AgentCli = {
  command: "codex",
  keyVariable: "CODEX_API_KEY",
  ownVariables: /^(CODEX|OPENAI)_/,
  // Codex reads the AGENTS.md in its home folder whatever its flags say.
  home: { variable: "CODEX_HOME", folder: ".codex", signInFile: "auth.json" },
  invocation(request, model) {
    const { messages, schema } = withSchemaInPrompt(request);
    const overrides = [
      'web_search="disabled"',
      ...INSTRUCTIONS_OFF,
      ...FEATURES_OFF.map((feature) => `features.${feature}=false`),
    ];
    const files: Record<string, string> = schema ? { [SCHEMA_FILE]: JSON.stringify(schema) } : {};
    return {
      args: [
        ...["exec", "--json", "--ephemeral", "--ignore-user-config", "--skip-git-repo-check", "--sandbox=read-only"],
        ...overrides.flatMap((override) => ["--config", override]),
        ...(schema ? [`--output-schema=${SCHEMA_FILE}`] : []),
        ...[`--model=${model}`, "-"],
      ],
      stdin: [systemPrompt(messages), promptOf(messages)].filter(Boolean).join("\n\n"),
      files,
    };
  },
  reader(reply) {
    // Only the last message of a turn is the answer, so nothing is streamed before the turn ends.
    let answer: string | undefined;
    return (line) => {
      const { type, item, usage, error, message = "" } = parseWire(eventSchema, line);
      if (item && TOOL_ITEMS.has(item.type)) {
        throw new ProviderError(`used a tool (${item.type}) with tools off, and was stopped.`, { retryable: false });
      }
      if (item?.type === "error" && item.message?.startsWith("model rerouted")) {
        throw new ProviderError(`gave the prompt to another model: ${item.message}`, { status: 400, retryable: false });
      }
      // Codex reports each of its own retries, "Reconnecting...", as an error, and carries on.
      if (type === "error") reply.lastFailure = failureOf(message);
      if (type === "turn.failed") throw failureOf(error?.message ?? message);
      if (type === "item.completed" && item?.type === "reasoning") reply.addReasoning(item.text);
      if (type === "item.completed" && item?.type === "agent_message") answer = item.text;
      if (type !== "turn.completed" || answer === undefined) return;
      reply.addText(answer);
      reply.finishReason = "stop";
      reply.usage = usage ? { inputTokens: usage.input_tokens, outputTokens: usage.output_tokens } : null;
    };
  },
};

/** Codex gives a status only in words, as in "unexpected status 401 Unauthorized". */
function failureOf(said: string): ProviderError {
  if (QUOTA_EXHAUSTED.test(said)) return errorFromBody({ type: "insufficient_quota", message: said });
  const status = TOO_LONG.test(said) ? 400 : Number(/status\W{1,3}([45]\d\d)\b/.exec(said)?.[1]);
  return status ? errorFromBody(said, status) : new ProviderError(`failed: ${said}`, { retryable: true });
}
