import { chatsOfRow, exampleSettingsSchema, examplesOfRow } from "../../data/datasets/examples.ts";
import type { SourceRow } from "../../data/datasets/row.ts";
import { toEvalCase } from "../../data/datasets/row-chats.ts";
import type { ModelChatFormat } from "../../models/model-format.ts";
import type { TokenizedExample } from "../../models/renderers/renderer.ts";
import type { Run } from "../../runs/run.ts";
import type { DpoSpec } from "../../training/dpo-spec.ts";
import { renderPair } from "../../training/pair-data.ts";

/**
 * A row as the run with this spec reads it. Of a preference it is the chosen side, and a row without a reply, as in
 * reinforcement learning, is its prompt. Undefined for a pair that training skips.
 */
export function renderTrainingRow(
  format: ModelChatFormat,
  row: SourceRow,
  spec: Run["spec"],
): TokenizedExample | undefined {
  const { renderer } = format;
  if (spec.kind === "dpo") {
    const chosen = renderPair(format, row, spec as unknown as DpoSpec).pair?.chosen;
    return chosen && { tokens: [...chosen.input.slice(0, 1), ...chosen.targets], weights: [0, ...chosen.weights] };
  }
  const settings = exampleSettingsSchema.parse(spec);
  if (chatsOfRow(row, settings)[0]?.messages.some(({ role }) => role === "assistant")) {
    return examplesOfRow(row, settings, renderer).at(-1);
  }
  const { prompt, tools } = toEvalCase(row, settings);
  const tokens = renderer.generationPrompt(prompt, tools.length > 0 ? tools : undefined);
  return { tokens, weights: tokens.map(() => 0) };
}
