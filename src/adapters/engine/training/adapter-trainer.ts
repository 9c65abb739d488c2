import { TunesmithError } from "../../../domain/errors.ts";
import type { EngineSettings } from "../../../domain/models/engine-settings.ts";
import type { Datum } from "../../../domain/training/datum.ts";
import { addsToLoss, CROSS_ENTROPY, type Loss, totalLoss } from "../../../domain/training/loss.ts";
import type { AdamParams, ForwardPassOptions, ForwardPassResult } from "../../../ports/trainer.ts";
import { SMALLEST_PACK, tokensThatFit } from "../memory.ts";
import type { ResidentModel } from "../resident-model.ts";
import type { LoraAdapter } from "../weights/lora.ts";
import { type AdamState, adamStep, freshAdamState } from "./adamw.ts";
import { buildForward, buildForwardBackward, buildRecomputing } from "./loss-program.ts";
import { packSequences } from "./packing.ts";

/** Trains one adapter, and holds its gradient and optimizer state. Calls must not overlap. */
export class AdapterTrainer {
  readonly gradient: Float32Array;
  private pass: Promise<ForwardPassResult> | undefined;

  constructor(
    readonly model: ResidentModel,
    readonly settings: EngineSettings,
    readonly adapter: LoraAdapter,
    readonly adam: AdamState = freshAdamState(adapter.values.length),
  ) {
    this.gradient = new Float32Array(adapter.values.length);
  }

  forward(data: readonly Datum[], options: ForwardPassOptions = {}): Promise<ForwardPassResult> {
    this.pass = runPass(this, data, options);
    return this.pass;
  }

  forwardBackward(data: readonly Datum[], options: ForwardPassOptions = {}): Promise<ForwardPassResult> {
    this.pass = runPass(this, data, options, this.gradient);
    return this.pass;
  }

  /** Resolves when no pass is using the model. An aborted pass still finishes its current packed batch. */
  async idle(): Promise<void> {
    await this.pass?.catch(() => {});
  }

  optimStep(params: AdamParams): { gradNorm: number } {
    const { values, lora } = this.adapter;
    const gradNorm = adamStep(values, this.gradient, lora.layout, this.adam, params);
    this.gradient.fill(0);
    return { gradNorm };
  }
}

/** Runs a forward pass, split into packed batches that fit in memory. If given `gradient`, accumulates into it. */
export async function runPass(
  { model, settings, adapter }: { model: ResidentModel; settings: EngineSettings; adapter: LoraAdapter },
  data: readonly Datum[],
  { loss = CROSS_ENTROPY, everyPosition = false, signal }: ForwardPassOptions,
  gradient?: Float32Array,
): Promise<ForwardPassResult> {
  for (const [i, datum] of data.entries()) check(model, loss, datum, `Datum ${i}`);
  const isScored = (weight: number): boolean => everyPosition || addsToLoss(loss, weight);
  const logprobs = data.map(({ targets }) => targets.map(() => 0));
  const fit = tokensThatFit(model.architecture, settings, gradient?.length);
  // A useful pass that is recomputed takes less time than several small ones.
  const largest = Math.max(fit, SMALLEST_PACK);

  // Nothing after the last scored position can affect the result.
  const sequences = data.map(({ input, weights }) => input.slice(0, weights.findLastIndex(isScored) + 1));
  for (const pack of packSequences(sequences, Math.min(settings.pack_tokens, largest), largest)) {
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
    const withGradient = pack.tokens.length > fit ? buildRecomputing : buildForwardBackward;
    const program = await model.program(gradient ? withGradient : buildForward(adapter.steering), adapter.lora);
    const result = await program(adapter, pack, scored, loss);

    for (const [i, { datum, at }] of scored.entries()) logprobs[datum]![at] = result.logprobs[i]!;
    if (gradient) accumulate(gradient, result.gradient!);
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

function accumulate(sum: Float32Array, share: Float32Array): void {
  for (let i = 0; i < sum.length; i++) sum[i]! += share[i]!;
}
