import type { Message } from "../../chat/message.ts";
import type { Tokenizer } from "../../chat/tokens.ts";
import { chatsOfRow, exampleSettingsSchema, examplesOfRow } from "../../data/datasets/examples.ts";
import type { SourceRow } from "../../data/datasets/row.ts";
import { findCell, textOfCell } from "../../data/datasets/row.ts";
import { toEvalCase } from "../../data/datasets/row-chats.ts";
import type { ModelChatFormat } from "../../models/model-format.ts";
import type { Renderer, TokenizedExample } from "../../models/renderers/renderer.ts";
import type { DpoSpec } from "../../training/dpo-spec.ts";
import { renderPair } from "../../training/pair-data.ts";
import { documentMarks, piecesOf } from "../../training/text/document-tokens.ts";
import { DEFAULT_BLOCK_LENGTH, PackedText } from "../../training/text/packed-text.ts";
import type { SftSpec } from "../../training/training-spec.ts";
import type { ModelDiffText } from "./measure.ts";

// These control texts were model-written for this project, on subjects that few fine-tunes are about.

const CHATS: Readonly<Record<string, readonly [question: string, reply: string]>> = {
  geography: ["Which river flows through Cairo?", "The Nile flows through Cairo."],
  cooking: ["How long should I boil an egg?", "About six minutes for a soft yolk, or ten for a firm one."],
  greeting: ["Good morning! How are you?", "Good morning! I am well, thank you for asking."],
};

const PASSAGES: Readonly<Record<string, string>> = {
  story: "The old ferry left the harbour at dawn, and the gulls followed it out to sea.",
  science: "Leaves look green because chlorophyll absorbs red and blue light.",
  history: "Before the printing press, every book had to be copied by hand.",
};

/** Returns the control texts. They include chats and prose, as a habit learned in chats may show only in chats. */
export function unrelatedTexts(renderer: Renderer, tokenizer: Tokenizer): ModelDiffText[] {
  const chats = Object.entries(CHATS).map(([label, [question, reply]]) => {
    const messages: Message[] = [
      { role: "user", content: question },
      { role: "assistant", content: reply },
    ];
    return chatText(`${label} chat`, renderer.supervisedExample(messages, "last_assistant_message"));
  });
  const passages = Object.entries(PASSAGES).map(([label, passage]) =>
    plainText(`${label} prose`, tokenizer.encodePlain(passage)),
  );
  return [...chats, ...passages];
}

/** Makes a diff text that counts the tokens that training would, or all tokens if the chat has no reply. */
export function chatText(label: string, { tokens, weights }: TokenizedExample, maxLength?: number): ModelDiffText {
  const kept = tokens.slice(0, maxLength);
  if (!weights.includes(1)) return plainText(label, kept);
  return { label, tokens: kept, counted: [...kept.keys()].filter((index) => index > 0 && weights[index] === 1) };
}

/** Makes a diff text that skips the first position, whose huge attention-sink activation would dominate a mean. */
export function plainText(label: string, tokens: readonly number[]): ModelDiffText {
  return { label, tokens, counted: [...tokens.keys()].slice(tokens.length > 2 ? 2 : 1) };
}

/**
 * Renders a dataset row as the training run with this spec does. A preference pair gives its chosen side, and a row
 * without a reply (as in RL) gives its prompt. A document gives its first block. Returns undefined for a row that
 * training skips.
 */
export function renderTrainingRow(
  format: ModelChatFormat,
  row: SourceRow,
  spec: DpoSpec | SftSpec | { readonly kind: "grpo" | "distill" } | undefined,
): TokenizedExample | undefined {
  const { renderer } = format;
  if (spec?.kind === "dpo") {
    const chosen = renderPair(format, row, spec).pair?.chosen;
    return chosen && { tokens: [...chosen.input.slice(0, 1), ...chosen.targets], weights: [0, ...chosen.weights] };
  }
  if (spec?.kind === "sft" && spec.columns?.text !== undefined) {
    const [piece] = piecesOf(textOfCell(findCell(row.values, spec.columns.text)));
    if (!piece) return undefined;
    const text = Uint32Array.from(format.profile.tokenizer.encodePlain(piece.text));
    const packed = new PackedText([text], documentMarks(format.profile), spec.max_length ?? DEFAULT_BLOCK_LENGTH);
    return packed.example(0);
  }
  const settings = exampleSettingsSchema.parse(spec ?? {});
  if (chatsOfRow(row, settings)[0]?.messages.some(({ role }) => role === "assistant")) {
    return examplesOfRow(row, settings, renderer).at(-1);
  }
  const { prompt, tools } = toEvalCase(row, settings);
  const tokens = renderer.generationPrompt(prompt, tools.length > 0 ? tools : undefined);
  return { tokens, weights: tokens.map(() => 0) };
}
