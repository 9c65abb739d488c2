import { z } from "zod";
import { ProviderError } from "../../../domain/models/provider-error.ts";
import { deltaSchema, finishReasonOf, usageOf, usageSchema } from "../anthropic-wire.ts";
import { errorFromBody, parseWire } from "../failures.ts";
import { systemPrompt } from "../turns.ts";
import type { AgentCli } from "./agent.ts";
import { promptOf } from "./agent.ts";

const SYSTEM_FILE = "system.txt";

const lineSchema = z.object({ type: z.string() });
const partialSchema = z.object({ event: z.object({ delta: deltaSchema.optional() }) });
const resultSchema = z.object({
  is_error: z.boolean(),
  subtype: z.string(),
  result: z.string().nullish(),
  errors: z.array(z.string()).nullish(),
  api_error_status: z.number().nullish(),
  stop_reason: z.string().nullish(),
  structured_output: z.unknown().optional(),
  usage: usageSchema.nullish(),
  total_cost_usd: z.number().nullish(),
});

export const claudeCli: AgentCli = {
  command: "claude",
  keyVariable: "ANTHROPIC_API_KEY",
  ownVariables: /^(ANTHROPIC|CLAUDE)_/,
  invocation: ({ messages, generation, schema }, model) => ({
    args: [
      ...[
        "--print",
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--verbose",
        "--include-partial-messages",
      ],
      ...["--tools", "", "--strict-mcp-config", "--setting-sources="],
      ...["--no-session-persistence", `--system-prompt-file=${SYSTEM_FILE}`, `--model=${model}`],
      ...(schema ? [`--json-schema=${JSON.stringify(schema)}`] : []),
    ],
    // Without `client_composed`, "@/some/path" in the prompt would attach that file, and "/name" would run a command.
    stdin: `${JSON.stringify({
      type: "user",
      message: { role: "user", content: promptOf(messages) },
      parent_tool_use_id: null,
      client_composed: true,
    })}\n`,
    // A system prompt is always given, because the CLI's default one is for a coding agent.
    files: { [SYSTEM_FILE]: systemPrompt(messages) ?? "You are a helpful assistant." },
    env: {
      CLAUDE_CODE_MAX_OUTPUT_TOKENS: generation?.max_tokens?.toString(),
      CLAUDE_CODE_MAX_RETRIES: "0",
      CLAUDE_CODE_DISABLE_ATTACHMENTS: "1",
      CLAUDE_CODE_DISABLE_CLAUDE_MDS: "1",
      CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1",
    },
  }),
  reader(reply, { schema }) {
    let streamed = false;
    return (line) => {
      const { type } = parseWire(lineSchema, line);
      if (type === "stream_event") {
        const { delta } = parseWire(partialSchema, line).event;
        reply.addReasoning(delta?.thinking);
        // With a schema, the streamed text is only commentary, and the answer comes in the final result.
        if (schema || !delta?.text) return;
        reply.addText(delta.text);
        streamed = true;
      }
      if (type !== "result") return;
      const result = parseWire(resultSchema, line);
      const reason = result.stop_reason ? finishReasonOf(result.stop_reason) : "stop";
      // The CLI also sets `is_error` for a refusal or a length stop, and then puts its own message in `result`.
      if (result.is_error && reason === "stop") throw failureOf(result);
      if (result.structured_output != null) reply.addText(JSON.stringify(result.structured_output));
      else if (!streamed && !result.is_error) reply.addText(result.result);
      reply.finishReason = reason;
      reply.usage = usageOf(result.usage);
      reply.cost = result.total_cost_usd ?? null;
    };
  },
};

function failureOf({ result, errors, subtype, api_error_status }: z.infer<typeof resultSchema>): ProviderError {
  const said = result || errors?.join(" ") || subtype;
  const status = api_error_status ?? (said.includes("/login") ? 401 : undefined);
  return status ? errorFromBody(said, status) : new ProviderError(`failed: ${said}`, { retryable: true });
}
