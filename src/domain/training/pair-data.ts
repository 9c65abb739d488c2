import type { Message } from "../chat/message.ts";
import { catchTooLong, TextTooLongError } from "../chat/tokens.ts";
import { trainableChat } from "../data/datasets/examples.ts";
import { mapPair, type PreferencePair, toPairOfChats } from "../data/datasets/preferences.ts";
import { lineError, type SourceRow } from "../data/datasets/row.ts";
import { toolsOf } from "../data/datasets/row-chats.ts";
import type { ModelChatFormat } from "../models/model-format.ts";
import type { Renderer, TokenizedExample } from "../models/renderers/renderer.ts";
import { type Datum, losesTrainedTokens } from "./datum.ts";
import type { DpoSpec } from "./dpo-spec.ts";

/** A rendered preference row. A `cut` pair is trained on without its end, and a row with no pair is skipped. */
export type RenderedPair =
  | { readonly outcome: "whole" | "cut"; readonly pair: PreferencePair<Datum> }
  | { readonly outcome: "tied" | "identical" | "too_long"; readonly pair?: undefined };

/** Tokenizes a preference row, or throws `invalid_data`. Reply tokens have weight 1, as DPO sums their logprobs. */
export function renderPair(
  { renderer }: Pick<ModelChatFormat, "renderer">,
  row: SourceRow,
  spec: DpoSpec,
): RenderedPair {
  const written = toPairOfChats(row, spec.columns);
  if (!written) return { outcome: "tied" };
  const examples = catchTooLong(() => repliesOnly(row, written, spec, renderer));
  if (examples instanceof TextTooLongError) return { outcome: "too_long" };
  const { chosen, rejected } = examples;
  if (sameJson(chosen.tokens, rejected.tokens)) return { outcome: "identical" };
  if (![chosen, rejected].every(({ weights }) => weights.includes(1))) {
    throw lineError(
      row.line,
      `train_on: ${spec.train_on}, with the messages' marks, selects nothing after the messages that both chats share.`,
    );
  }

  const { max_length: maxLength = Number.POSITIVE_INFINITY } = spec;
  const pair = mapPair(examples, ({ tokens, weights }) => {
    const kept = tokens.slice(0, maxLength);
    return { input: kept.slice(0, -1), targets: kept.slice(1), weights: weights.slice(1, maxLength) };
  });
  const scored = pair.chosen.weights.includes(1) && pair.rejected.weights.includes(1);
  if (!scored || sameJson(pair.chosen.targets, pair.rejected.targets)) return { outcome: "too_long" };
  return { outcome: [chosen, rejected].some((side) => losesTrainedTokens(side, maxLength)) ? "cut" : "whole", pair };
}

/** Tokenizes both chats of a pair. Their shared first messages, even the assistant's, get no weight. */
function repliesOnly(
  row: SourceRow,
  written: PreferencePair<Message[]>,
  spec: DpoSpec,
  renderer: Renderer,
): PreferencePair<TokenizedExample> {
  const settings = { ...spec, columns: undefined, per_reply: false };
  const bareRow = { line: row.line, values: {} };
  const chats = mapPair(written, (messages) => trainableChat(bareRow, { messages, tools: [] }, settings).messages);
  const input = spec.columns?.input;
  const declared = toolsOf(row, { columns: input === undefined ? undefined : { input } });
  const tools = declared.length > 0 ? declared : undefined;
  const prompt = chats.chosen.slice(0, sharedLength(chats.chosen.slice(0, -1), chats.rejected));
  if (prompt.every(({ role }) => role === "system")) {
    throw lineError(row.line, "the two chats do not begin with the same question. Give both the same prompt.");
  }
  const promptTokens = renderer.generationPrompt(prompt, tools);
  return mapPair(chats, (messages) => {
    const { tokens, weights } = renderer.supervisedExample(messages, spec.train_on, tools);
    const start = sharedLength(promptTokens, tokens);
    return { tokens, weights: weights.map((weight, at) => (at < start ? 0 : weight)) };
  });
}

function sharedLength<T>(a: readonly T[], b: readonly T[]): number {
  const parting = a.findIndex((item, at) => item !== b[at] && !sameJson(item, b[at]));
  return parting < 0 ? a.length : parting;
}

function sameJson(a: unknown, b: unknown): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}
