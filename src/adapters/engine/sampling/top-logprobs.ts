import type { Tokens } from "../../../domain/chat/tokens.ts";
import { getOrCreate } from "../../../domain/collections.ts";
import type { TokenScores } from "../../../ports/sampler.ts";
import { gatherRows, logSoftmax } from "../graph/kernels.ts";
import { type FloatArray, indices, input, rowOf, stopGradient } from "../graph/tensor.ts";
import { packedFeeds } from "../layers/packed-inputs.ts";
import { Recurrence } from "../layers/recurrence.ts";
import { SMALLEST_PACK, tokensThatFit } from "../memory.ts";
import { runBlocks } from "../models/architecture.ts";
import { type PackedBatch, packSequences } from "../training/packing.ts";
import type { LoraAdapter } from "../weights/lora.ts";
import type { BatchSampler } from "./batch-sampler.ts";
import { likeliestTokens } from "./sequence.ts";
import { steerable } from "./steering.ts";

/** Yields the logprobs of the whole vocabulary at each of a batch's tokens, a few rows at a time to bound the memory. */
type DistributionProgram = (adapter: LoraAdapter, pack: PackedBatch) => AsyncGenerator<FloatArray>;

const buildDistributions = steerable(async (model, lora, steer): Promise<DistributionProgram> => {
  const { architecture, device } = model;
  const { shape } = architecture;
  const [attention, recurrence] = [device.attention(), new Recurrence(shape)];
  const pass = model.pass(lora, {
    attend: (q, k, v, layer) => attention.attend(q, k, v, shape.attention[layer]!),
    ...recurrence.operations,
  });
  const blocks = await model.compile([runBlocks(architecture, { ...pass, hook: steer.hook })]);
  const [stream, rows] = [input(), input("int64")];
  const hidden = architecture.finalNorm(pass, stopGradient(gatherRows(stream, rows)));
  const head = await model.compile([logSoftmax(pass.project(hidden, architecture.unembed)[0]!)]);

  return async function* ({ values, steering }, pack) {
    const adapter = [...lora.feed(values), ...steer.feed(steering)];
    const [output] = await blocks.run([
      ...adapter,
      ...packedFeeds(pass, attention, recurrence, { ...pack, cached: 0 }),
    ]);
    const [all, step] = [[...pack.tokens.keys()], device.logitRows(shape.vocabulary)];
    for (let from = 0; from < all.length; from += step) {
      const [logprobs] = await head.run([...adapter, [stream, output!], [rows, indices(all.slice(from, from + step))]]);
      yield logprobs!;
    }
  };
});

/** Scores each token of each text but the first, and lists the `top` likeliest tokens in its place. */
export async function topLogprobs(
  { model, settings, adapter }: BatchSampler,
  texts: readonly { readonly tokens: Tokens; readonly top: number }[],
  signal: AbortSignal,
): Promise<TokenScores[][]> {
  const scores = texts.map((): TokenScores[] => []);
  const largest = Math.max(tokensThatFit(model.architecture, settings), SMALLEST_PACK);
  const inputs = texts.map(({ tokens }) => tokens.slice(0, -1));
  for (const pack of packSequences(inputs, Math.min(settings.pack_tokens, largest), largest)) {
    // Texts that start alike share rows.
    const textsAt = new Map<number, number[]>();
    for (const [text, rows] of pack.rows) for (const row of rows) getOrCreate(textsAt, row, () => []).push(text);
    const program = await model.program(buildDistributions(adapter.steering), adapter.lora);
    let row = 0;
    for await (const chunk of program(adapter, pack)) {
      signal.throwIfAborted();
      for (let i = 0; i < chunk.dims[0]!; i++, row++) {
        const [logprobs, sharing, at] = [rowOf(chunk, i), textsAt.get(row)!, pack.positions[row]!];
        const likeliest = likeliestTokens(logprobs, Math.max(...sharing.map((text) => texts[text]!.top)));
        for (const text of sharing) {
          const { tokens, top } = texts[text]!;
          scores[text]![at] = { logprob: logprobs[tokens[at + 1]!]!, top: likeliest.slice(0, top) };
        }
      }
    }
  }
  return scores;
}
