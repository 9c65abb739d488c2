import { randomInt } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import type { Tokens } from "../domain/chat/tokens.ts";
import { range } from "../domain/collections.ts";
import { TunesmithError } from "../domain/errors.ts";
import { BUILTIN_TINY } from "../domain/models/base-model.ts";
import { Pcg64 } from "../domain/random.ts";
import type { Datum } from "../domain/training/datum.ts";
import { addsToLoss, CROSS_ENTROPY, type Loss, totalLoss } from "../domain/training/loss.ts";
import type { Backend } from "../ports/backend.ts";
import type { Rollout, SampleRequest, Sampler } from "../ports/sampler.ts";
import type { ForwardPassOptions, ForwardPassResult, Trainer } from "../ports/trainer.ts";
import {
  adamStep,
  addGradient,
  checkTokens,
  contextOf,
  type Gradients,
  nextLogprobs,
  type Table,
  withoutOptimizer,
} from "./table-model.ts";

export interface MockBackend extends Backend {
  /** The datums of every backward pass so far. A token under 256 is a byte of UTF-8. */
  readonly batches: readonly (readonly Datum[])[];
}

/**
 * A back end that trains `builtin/tiny` in this process, without the engine. It learns its training rows by heart, and
 * keeps its checkpoints in memory. It ignores LoRA's settings, constraints, top-p and top-k.
 */
export function mockBackend(): MockBackend {
  const batches: (readonly Datum[])[] = [];
  const checkpoints = new Map<string, Table>();

  function load(path: string | undefined): Table {
    const table = path === undefined ? new Map() : checkpoints.get(path);
    if (table) return table;
    throw new TunesmithError("not_found", `This mock back end has no checkpoint ${path}. Use the one that trained it.`);
  }

  return {
    batches,
    async describe({ source }) {
      if (source === BUILTIN_TINY) return { contextLength: 4096 };
      throw new TunesmithError("unsupported_model", `The mock back end cannot run ${source}. Use ${BUILTIN_TINY}.`);
    },
    async openTrainer({ owner, start }) {
      const saved = load("statePath" in start ? start.statePath : undefined);
      let table = "optimizer" in start && start.optimizer ? saved : withoutOptimizer(saved);
      const gradients: Gradients = new Map();
      return {
        forward: async (data, options) => afterOtherWork(runPass(table, data, options), options?.signal),
        async forwardBackward(data, options) {
          batches.push(data);
          return afterOtherWork(runPass(table, data, options, gradients), options?.signal);
        },
        async optimStep(adam) {
          const gradNorm = [...gradients.values()].reduce((norm, row) => Math.hypot(norm, ...row), 0);
          table = adamStep(table, gradients, adam);
          gradients.clear();
          return { gradNorm };
        },
        async save(name) {
          const path = `mock://${owner}/${name}`;
          checkpoints.set(path, table);
          return { statePath: path, samplerPath: path };
        },
        snapshot: async () => samplerOf(table),
        async close() {},
      } satisfies Trainer;
    },
    openSampler: async ({ samplerPath }) => samplerOf(load(samplerPath)),
    async adapterFiles() {
      throw new TunesmithError("unsupported_model", "A checkpoint of the mock back end has no weights to export.");
    },
    removeCheckpoint: async ({ statePath }) => void checkpoints.delete(statePath),
    async close() {},
  };
}

/** Lets the service answer requests, such as one to cancel, before it gets a result. */
async function afterOtherWork<T>(result: T, signal: AbortSignal | undefined): Promise<T> {
  await setImmediate();
  signal?.throwIfAborted();
  return result;
}

function runPass(
  table: Table,
  data: readonly Datum[],
  options: ForwardPassOptions = {},
  gradients?: Gradients,
): ForwardPassResult {
  const { loss = CROSS_ENTROPY, everyPosition } = options;
  const logprobs = data.map(({ input, targets, weights, sampledLogprobs }) => {
    checkTokens([...input, ...targets]);
    return targets.map((target, at) => {
      const weight = weights[at] ?? 0;
      const counts = addsToLoss(loss, weight);
      if (!counts && !everyPosition) return 0;
      const context = contextOf(input, at + 1);
      const next = nextLogprobs(table, context);
      const logprob = next[target] ?? 0;
      if (gradients && counts)
        addGradient(gradients, context, next, target, slopeOf(loss, weight, logprob, sampledLogprobs?.[at] ?? 0));
      return logprob;
    });
  });
  return { logprobs, loss: totalLoss(loss, data, logprobs) };
}

/** The derivative of one position's loss by its logprob p, where q is the sampler's logprob. */
function slopeOf(loss: Loss, weight: number, p: number, q: number): number {
  const ratio = Math.exp(p - q);
  if (loss.name === "cross_entropy") return -weight;
  if (loss.name === "importance_sampling") return -weight * ratio;
  if (loss.name === "dro") return -weight + loss.beta * (p - q);
  const clipped = Math.min(Math.max(ratio, loss.clipLow), loss.clipHigh);
  if (loss.name === "cispo") return -weight * clipped;
  return weight * ratio <= weight * clipped ? -weight * ratio : 0;
}

function samplerOf(table: Table): Sampler {
  return {
    async sample(request, signal) {
      checkTokens(request.prompt);
      const seed = request.seed ?? randomInt(2 ** 32);
      const rollouts = range(request.count).map((index) => rolloutOf(table, request, new Pcg64([seed, index])));
      return afterOtherWork(rollouts, signal);
    },
    async logprobs(tokens, signal, from = 1) {
      checkTokens(tokens);
      const logprobs = tokens
        .slice(from)
        .map((token, i) => nextLogprobs(table, contextOf(tokens, from + i))[token] ?? 0);
      return afterOtherWork(logprobs, signal);
    },
    async close() {},
  };
}

function rolloutOf(table: Table, { prompt, maxTokens, temperature, stop }: SampleRequest, random: Pcg64): Rollout {
  const tokens: number[] = [];
  const logprobs: number[] = [];
  while (tokens.length < maxTokens) {
    const next = nextLogprobs(table, contextOf([...prompt, ...tokens]));
    // Adding Gumbel noise and taking the largest draws from the distribution. A tie goes to the token that ends a
    // reply, so the untrained model's greedy reply is empty.
    const noisy = temperature === 0 ? next : next.map((p) => p / temperature - Math.log(-Math.log(random.random())));
    const token = noisy.lastIndexOf(Math.max(...noisy));
    tokens.push(token);
    logprobs.push(next[token] ?? 0);
    if (stop.some((each) => (typeof each === "string" ? textOfBytes(tokens).endsWith(each) : each === token))) {
      return { tokens, logprobs, stopReason: "stop" };
    }
  }
  return { tokens, logprobs, stopReason: "length" };
}

function textOfBytes(tokens: Tokens): string {
  return Buffer.from(tokens.filter((token) => token < 256)).toString();
}
