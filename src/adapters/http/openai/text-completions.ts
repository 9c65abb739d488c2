import { z } from "zod";
import type { CompletionPiece, CompletionToken } from "../../../app/serving/completion-reader.ts";
import type { TextCompletionService, TextCompletionTotals } from "../../../app/serving/text-completions.ts";
import type { TextPrompt } from "../../../domain/serving/text-prompt.ts";
import { LOWEST_LOGPROB } from "../../../ports/chat-model.ts";
import { type ApiServer, hangUpSignal, taggedRoute } from "../api.ts";
import { newCompletionHeader, usageSchema } from "./completion.ts";
import { EventStream } from "./event-stream.ts";
import { samplingKeysSchema, samplingOf, UNSUPPORTED } from "./request.ts";

const route = taggedRoute("openai");

const TOKEN_IDS = { type: "array", items: { type: "integer", minimum: 0 }, minItems: 1 };
const ONE_PROMPT = [{ type: "string" }, TOKEN_IDS];
const isTokenId = (value: unknown): boolean => Number.isInteger(value) && Number(value) >= 0;
const isPrompt = (value: unknown): value is TextPrompt =>
  typeof value === "string" || (Array.isArray(value) && value.length > 0 && value.every(isTokenId));

/** This is not a zod union, which would make an issue for every token id under each alternative that it rejects. */
const promptsSchema = z
  .unknown()
  .meta({ anyOf: [...ONE_PROMPT, { type: "array", items: { anyOf: ONE_PROMPT }, minItems: 1 }, { type: "null" }] })
  .transform((prompt, context): readonly TextPrompt[] => {
    if (prompt === null || isPrompt(prompt)) return [prompt ?? ""];
    if (Array.isArray(prompt) && prompt.length > 0 && prompt.every(isPrompt)) return prompt;
    context.addIssue("expected a text, a list of token ids, or a list of either.");
    return z.NEVER;
  });

/** As in a chat, unknown keys are ignored. */
const requestSchema = z
  .looseObject({
    ...samplingKeysSchema.shape,
    prompt: promptsSchema,
    max_tokens: z.int().min(0).nullish().describe("16 unless the model's entry has its own. 0 only echoes and scores"),
    echo: z.boolean().nullish(),
    logprobs: z.int().min(0).max(20).nullish().describe("How many of the likeliest tokens to list at each position"),
    best_of: z.int().nullish().describe("Must be 1, or equal to n"),
    suffix: z.literal("", UNSUPPORTED).nullish(),
  })
  .refine(({ best_of, n }) => best_of == null || best_of === 1 || best_of === n, {
    path: ["best_of"],
    message: UNSUPPORTED,
  });

const choiceSchema = z.object({
  index: z.int(),
  text: z.string(),
  logprobs: z
    .object({
      tokens: z.array(z.string()),
      token_logprobs: z.array(z.number().nullable()),
      top_logprobs: z.array(z.record(z.string(), z.number()).nullable()),
      text_offset: z.array(z.int()),
    })
    .nullable(),
  finish_reason: z.enum(["stop", "length"]).nullable().describe("Null only in a stream"),
});
type Choice = z.infer<typeof choiceSchema>;

const responseSchema = z.object({
  id: z.string(),
  object: z.literal("text_completion"),
  created: z.int(),
  model: z.string(),
  choices: z.array(choiceSchema),
  usage: usageSchema,
});

export function textCompletionRoutes(api: ApiServer, completions: TextCompletionService): void {
  api.post(
    "/v1/completions",
    route("Continue or score plain text; with `stream`, as server-sent chunks", {
      body: requestSchema,
      response: { 200: responseSchema },
    }),
    async ({ body }, reply) => {
      const logprobs = body.logprobs == null ? undefined : { top: body.logprobs };
      const request = { ...samplingOf(body, body.max_tokens), prompts: body.prompt, echo: !!body.echo, logprobs };
      const header = { ...newCompletionHeader(body.model, "cmpl-"), object: "text_completion" as const };
      const signal = hangUpSignal(reply);
      const toChoice = (index: number, piece: CompletionPiece, reason?: "stop" | "length"): Choice => ({
        index,
        text: piece.text,
        logprobs: logprobs ? toLogprobs(piece.tokens) : null,
        finish_reason: reason ?? null,
      });

      if (!body.stream) {
        const [earlier, choices]: [CompletionPiece[], Choice[]] = [[], []];
        const totals = await completions.complete(request, {
          signal,
          stream: false,
          onPiece(index, piece, reason) {
            const { text, tokens } = earlier[index] ?? { text: "", tokens: [] };
            const whole = { text: text + piece.text, tokens: tokens.concat(piece.tokens) };
            earlier[index] = whole;
            if (reason) choices[index] = toChoice(index, whole, reason);
          },
        });
        return { ...header, choices, usage: toUsage(totals) };
      }

      const [events, includeUsage] = [new EventStream(reply), body.stream_options?.include_usage];
      const send = (choices: Choice[], usage: object | null = null): void =>
        events.send({ ...header, choices, ...(includeUsage && { usage }) });
      await completions
        .complete(request, { signal, stream: true, onPiece: (...piece) => send([toChoice(...piece)]) })
        .then(
          (totals) => {
            if (includeUsage) send([], toUsage(totals));
            events.end();
          },
          (error) => events.fail(error),
        );
      return reply;
    },
  );
}

function toLogprobs(tokens: readonly CompletionToken[]): Choice["logprobs"] {
  const finite = (logprob: number): number => Math.max(logprob, LOWEST_LOGPROB);
  return {
    tokens: tokens.map(nameOf),
    token_logprobs: tokens.map(({ logprob }) => logprob && finite(logprob)),
    top_logprobs: tokens.map(({ top, logprob, ...own }) => {
      if (logprob === null) return null;
      // The token itself is always listed. Of two tokens with the same text, the likelier is kept.
      const best = new Map<string, number>();
      for (const each of [...top, { ...own, logprob }]) {
        if (!best.has(nameOf(each))) best.set(nameOf(each), finite(each.logprob));
      }
      return Object.fromEntries(best);
    }),
    text_offset: tokens.map(({ offset }) => offset),
  };
}

/** As OpenAI does, spells out the bytes of a token that holds part of a character. */
function nameOf({ token, bytes }: Pick<CompletionToken, "token" | "bytes">): string {
  return bytes ? `bytes:${bytes.map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("")}` : token;
}

function toUsage({ usage: { inputTokens, outputTokens }, cost }: TextCompletionTotals): z.infer<typeof usageSchema> {
  const total_tokens = inputTokens + outputTokens;
  return { prompt_tokens: inputTokens, completion_tokens: outputTokens, total_tokens, cost: cost ?? undefined };
}
