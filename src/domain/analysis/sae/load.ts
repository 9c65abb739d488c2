import { z } from "zod";
import { TunesmithError } from "../../errors.ts";
import { didYouMean } from "../../text/nearest.ts";
import type { Anatomy } from "../anatomy.ts";
import type { Multiply } from "../nd-array.ts";
import type { Folder, OperationContext, OutputRef, Preflight } from "../ops/operation.ts";
import type { Dictionary } from "./dictionary.ts";
import { findSaeLens } from "./saelens.ts";

/** The output of an operation whose folder holds dictionaries. */
export const SAE_OUTPUT = "sae";

/** The options with which an operation names its dictionaries. */
export const sourceOptions = {
  folder: z.string().min(1).optional().describe("A name under `folders` in the config. Or else, one that was trained"),
  from: z.string().min(1).optional().describe("A train_sae operation, as NAME or RUN/NAME. The latest by default"),
};

export interface Source {
  readonly folder?: string | undefined;
  readonly from?: string | undefined;
}

/** For an operation's `inputs`. */
export function sourceInputs({ folder, from }: Source): OutputRef[] {
  return folder === undefined ? [{ output: SAE_OUTPUT, from }] : [];
}

/** For an operation's `check`. */
export async function checkSource({ folder, from }: Source, preflight: Preflight): Promise<void> {
  if (folder === undefined) return;
  if (from !== undefined) throw new TunesmithError("invalid_spec", "Give `folder` or `from`, not both.");
  await find(preflight.configured(folder));
}

/** One dictionary, or one for each layer in order. Each fits the run's model. */
export async function loadDictionaries({ folder, from }: Source, context: OperationContext): Promise<Dictionary[]> {
  const files =
    folder === undefined ? (await context.input({ output: SAE_OUTPUT, from })).folder : context.configured(folder);
  const load = await find(files);
  return (await load()).map((dictionary) => fitted(dictionary, context.inspector.anatomy));
}

/** The options of an operation that works on one dictionary. */
export const choiceOptions = {
  ...sourceOptions,
  layer: z.int().nonnegative().optional().describe("Which of a set that has a dictionary for each layer"),
  centred: z.boolean().optional().describe("Take each input's mean away first. By default, as its cfg.json implies"),
};

export async function loadChoice(
  {
    layer,
    centred,
    ...source
  }: Source & { readonly layer?: number | undefined; readonly centred?: boolean | undefined },
  context: OperationContext,
): Promise<Dictionary> {
  const all = await loadDictionaries(source, context);
  const chosen = all.filter(({ hook }) => layer === undefined || hook.startsWith(`blocks.${layer}.`));
  const [dictionary] = chosen;
  if (dictionary && chosen.length === 1) return { ...dictionary, centred: centred ?? dictionary.centred };
  throw new TunesmithError(
    "invalid_spec",
    `Set \`layer\` to that of one of: ${all.map(({ hook }) => hook).join(", ")}.`,
  );
}

async function find(folder: Folder): Promise<() => Promise<Dictionary[]>> {
  const load = await findSaeLens(folder);
  if (load) return load;
  throw new TunesmithError(
    "invalid_spec",
    "The folder holds no SAE or transcoder. Name the one that has cfg.json and sae_weights.safetensors in it.",
  );
}

function fitted(dictionary: Dictionary, anatomy: Anatomy): Dictionary {
  const { hook, outputHook, head, encoder, decoder } = dictionary;
  const expect = (name: string, width: number | undefined): void => {
    const actual = widthOf(anatomy, name, name === hook ? head : undefined);
    if (width === actual) return;
    const message = `The dictionary is ${width} wide at ${name}, and the model ${actual}. Use the model that it was trained on.`;
    throw new TunesmithError("invalid_spec", message);
  };
  expect(hook, encoder.dims[1]);
  expect(outputHook, decoder.dims[1]);
  // Under RMSNorm the mean matters, so TransformerLens never takes it away.
  return { ...dictionary, centred: dictionary.centred && anatomy.centres };
}

/** How many numbers a hook, or one head of it, has at each position. */
export function widthOf({ hooks }: Anatomy, hook: string, head?: number): number {
  const refusal = (reason: string): TunesmithError => new TunesmithError("invalid_spec", reason);
  const [first, ...axes] = (Object.hasOwn(hooks, hook) && hooks[hook]) || [];
  if (!first) throw refusal(`The model has no hook ${hook}.${didYouMean(hook, Object.keys(hooks))}`);
  if (first.axis !== "position") throw refusal(`${hook} is not a vector at each position, so it has no dictionary.`);
  const heads = axes.find(({ axis }) => axis === "head")?.size ?? 0;
  if (head !== undefined && head >= heads) throw refusal(`${hook} has no head ${head}.`);
  return axes.reduce((product, { size = 1 }) => product * size, 1) / (head === undefined ? 1 : heads);
}

/** The engine's dense product, which ends when the run is cancelled. */
export function multiplyOn({ inspector, signal }: Pick<OperationContext, "inspector" | "signal">): Multiply {
  return (a, b) => inspector.multiply(a, b, signal);
}
