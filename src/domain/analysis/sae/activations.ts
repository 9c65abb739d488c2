import { z } from "zod";
import type { AnalysisCase } from "../case.ts";
import type { InspectionContext } from "../circuits/logit-difference.ts";
import { type Matrix, type NdArray, rowsFrom, stackRows } from "../nd-array.ts";
import { inputsOf, type SparseDictionary } from "./dictionary.ts";

/** The hook that a dictionary reads, and the hook that it predicts. */
export type DictionaryHooks = Pick<SparseDictionary, "hook" | "outputHook" | "head">;

/** A dictionary's inputs and targets, with one row per token. An autoencoder's targets are its inputs. */
export interface ActivationRows {
  readonly inputs: Matrix;
  readonly targets: Matrix;
}

export interface ActivationBatch {
  readonly cases: readonly AnalysisCase[];
  /** The activations at each site, with the tokens of all the cases concatenated. */
  readonly rows: readonly ActivationRows[];
}

export const skipFirstOption = z
  .boolean()
  .default(true)
  .describe("Leave out the first position of each text, whose activations are many times the size of the rest");

const TOKENS_AT_ONCE = 1024;

/** Yields the cases' activations one batch at a time, without the first `skip` positions of each case. */
export async function* readRows(
  sites: readonly DictionaryHooks[],
  cases: readonly AnalysisCase[],
  skip: number,
  { inspector, signal }: InspectionContext,
): AsyncGenerator<ActivationBatch> {
  const read = [...new Set(sites.flatMap(({ hook, outputHook }) => [hook, outputHook]))];
  for (const batch of batchesOf(cases)) {
    const traces = await inspector.run(
      batch.map(({ tokens }) => ({ tokens, read })),
      signal,
    );
    const gather = (hook: string, head?: number): Matrix =>
      stackRows(traces.map(({ activations }) => rowsFrom(inputsOf({ head }, activations[hook] as NdArray), skip)));
    const rows = sites.map(({ hook, outputHook, head }) => {
      const inputs = gather(hook, head);
      return { inputs, targets: outputHook === hook ? inputs : gather(outputHook) };
    });
    yield { cases: batch, rows };
  }
}

export function countRows(cases: readonly AnalysisCase[], skip: number): number {
  return cases.reduce((sum, { tokens }) => sum + Math.max(0, tokens.length - skip), 0);
}

function* batchesOf(cases: readonly AnalysisCase[]): Generator<AnalysisCase[]> {
  let [batch, tokens]: [AnalysisCase[], number] = [[], 0];
  for (const each of cases) {
    if (batch.length > 0 && tokens + each.tokens.length > TOKENS_AT_ONCE) {
      yield batch;
      [batch, tokens] = [[], 0];
    }
    batch.push(each);
    tokens += each.tokens.length;
  }
  if (batch.length > 0) yield batch;
}
