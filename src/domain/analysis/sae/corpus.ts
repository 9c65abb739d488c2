import { TunesmithError } from "../../errors.ts";
import { Pcg64 } from "../../random.ts";
import type { AnalysisCase } from "../case.ts";
import { type Matrix, zeros } from "../nd-array.ts";
import type { OperationContext } from "../ops/operation.ts";
import { type ActivationRows, countRows, type DictionaryHooks, readRows } from "./activations.ts";
import { widthOf } from "./load.ts";

export interface TrainTestSplit {
  readonly train: readonly AnalysisCase[];
  readonly heldOut: readonly AnalysisCase[];
}

/** The most memory that the collected activations may take at once. */
const MEMORY_BYTES = 2 * 2 ** 30;

/** Splits texts into training and held-out sets, after removing duplicates so that no text is in both. */
export function splitCorpus(
  cases: readonly AnalysisCase[],
  { skip, maxTokens, testShare, seed }: { skip: number; maxTokens: number; testShare: number; seed: number },
): TrainTestSplit {
  const distinct = new Map(cases.filter(({ tokens }) => tokens.length > skip).map((each) => [each.text, each]));
  if (distinct.size < 2) {
    const message = "Training needs at least two different texts of more than one token, as one is held out.";
    throw new TunesmithError("invalid_spec", message);
  }
  const used: AnalysisCase[] = [];
  let tokens = 0;
  for (const each of new Pcg64(seed).shuffle([...distinct.values()])) {
    if (tokens >= maxTokens && used.length >= 2) break;
    used.push(each);
    tokens += each.tokens.length - skip;
  }
  const held = Math.min(used.length - 1, Math.ceil(used.length * testShare));
  return { heldOut: used.slice(0, held), train: used.slice(held) };
}

/** Returns how many dictionaries like `site` can have `rows` rows of activations in memory at once. */
export function sitesAtOnce(
  site: DictionaryHooks,
  rows: number,
  { inspector: { structure } }: OperationContext,
): number {
  const widths = [...new Set([site.hook, site.outputHook])].map((hook) => widthOf(structure, hook));
  const rowBytes = widths.reduce((sum, width) => sum + width * Float32Array.BYTES_PER_ELEMENT, 0);
  const room = Math.floor(MEMORY_BYTES / rowBytes);
  if (rows <= room) return Math.floor(room / rows);
  const message = `The activations of ${rows} tokens would take over 2 GB. Set max_tokens below ${room}.`;
  throw new TunesmithError("too_large", message);
}

/** Runs the model on all the cases, and returns the activations at each site. */
export async function collectRows(
  sites: readonly DictionaryHooks[],
  cases: readonly AnalysisCase[],
  skip: number,
  context: OperationContext,
  onRead: (rows: number) => Promise<void>,
): Promise<ActivationRows[]> {
  const room = (hook: string): Matrix => zeros(countRows(cases, skip), widthOf(context.inspector.structure, hook));
  const all = sites.map(({ hook, outputHook }) => {
    const inputs = room(hook);
    return { inputs, targets: outputHook === hook ? inputs : room(outputHook) };
  });
  let filled = 0;
  for await (const reading of readRows(sites, cases, skip, context)) {
    reading.rows.forEach((rows, site) => {
      for (const side of ["inputs", "targets"] as const) {
        all[site]?.[side].data.set(rows[side].data, filled * (rows[side].dims[1] ?? 0));
      }
    });
    filled += countRows(reading.cases, skip);
    await onRead(filled);
  }
  return all;
}
