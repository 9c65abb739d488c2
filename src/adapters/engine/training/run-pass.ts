import { TunesmithError } from "../../../domain/errors.ts";
import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import type { Datum } from "../../../domain/training/datum.ts";
import { addsToLoss, CROSS_ENTROPY, type Loss, totalLoss } from "../../../domain/training/loss.ts";
import type { ForwardPassOptions, ForwardPassResult } from "../../../ports/trainer.ts";
import { SMALLEST_PACK, tokensThatFit, trainsInIntegers } from "../memory.ts";
import type { ResidentModel } from "../resident-model.ts";
import type { LoraAdapter } from "../weights/lora.ts";
import { type BackwardOptions, buildBackward, buildForward } from "./loss-program.ts";
import { packSequences } from "./packing.ts";

/** Runs a forward pass, split into packed batches that fit in memory. With `backward`, also a backward pass. */
export async function runPass(
  { model, settings, adapter }: { model: ResidentModel; settings: EngineSettings; adapter: LoraAdapter },
  data: readonly Datum[],
  { loss = CROSS_ENTROPY, everyPosition = false, roughLogprobs = false, signal }: ForwardPassOptions,
  backward?: BackwardOptions,
): Promise<ForwardPassResult> {
  for (const [i, datum] of data.entries()) check(model, loss, datum, `Datum ${i}`);
  const isScored = (weight: number): boolean => everyPosition || addsToLoss(loss, weight);
  const logprobs = data.map(({ targets }) => targets.map(() => 0));
  const fit = tokensThatFit(model.architecture, settings, backward && adapter.values.length);
  // A useful pass that is recomputed takes less time than several small ones.
  const largest = Math.max(fit, SMALLEST_PACK);
  const integers = !trainsInIntegers(model.architecture, settings) ? "none" : roughLogprobs ? "both" : "backward";

  // Nothing after the last scored position can affect the result.
  const sequences = data.map(({ input, weights }) => input.slice(0, weights.findLastIndex(isScored) + 1));
  for (const [number, pack] of packSequences(sequences, Math.min(settings.pack_tokens, largest), largest).entries()) {
    signal?.throwIfAborted();
    const scored = [...pack.rows].flatMap(([datum, rows]) => {
      const { targets, weights, sampledLogprobs } = data[datum]!;
      return rows
        .map((row, at) => ({
          datum,
          at,
          row,
          target: targets[at]!,
          weight: weights[at]!,
          sampled: sampledLogprobs?.[at] ?? 0,
        }))
        .filter(({ weight }) => isScored(weight));
    });
    const dropout = backward?.dropout && { ...backward.dropout, seed: [...backward.dropout.seed, number] };
    const build = backward
      ? buildBackward({ recompute: pack.tokens.length > fit, dropout: dropout !== undefined, integers })
      : buildForward(adapter.steering);
    const program = await model.program(build, adapter.lora);
    const found = await program(adapter, pack, scored, loss, backward && { ...backward, dropout });

    for (const [i, { datum, at }] of scored.entries()) logprobs[datum]![at] = found[i]!;
  }
  return { logprobs, loss: totalLoss(loss, data, logprobs) };
}

function check(model: ResidentModel, loss: Loss, datum: Datum, label: string): void {
  const { input, targets, weights, sampledLogprobs = [] } = datum;
  model.checkTokens(`${label}'s input`, input);
  const lists = {
    target: targets,
    weight: weights,
    ...(loss.name !== "cross_entropy" && { logprob: sampledLogprobs }),
  };
  for (const [name, list] of Object.entries(lists)) {
    if (list.length === input.length && list.every(Number.isFinite)) continue;
    throw new TunesmithError(
      "invalid_request",
      `${label} needs a finite ${name} for each of its ${input.length} tokens.`,
    );
  }
  model.checkTokens(`${label}'s list of targets`, targets);
}
