import { z } from "zod";
import { didYouMean } from "../../text/nearest.ts";
import { invalidSpec } from "../../validation.ts";
import type { InspectionContext } from "../circuits/logit-difference.ts";
import type { ModelStructure } from "../model-structure.ts";
import type { MatrixMultiply } from "../nd-array.ts";
import type { AnalysisValidationContext, OperationContext, OutputRef, ReadableFolder } from "../ops/operation.ts";
import type { SparseDictionary } from "./dictionary.ts";
import { findSaeLens } from "./saelens.ts";

/** The name of the output of an operation whose folder holds trained dictionaries. */
export const SAE_OUTPUT = "sae";

/** The options that say where an operation loads its dictionaries from. */
export const sourceOptions = {
  folder: z
    .string()
    .min(1)
    .optional()
    .describe("A name under `folders` in the config. Omit it to use the result of train_sae"),
  from: z.string().min(1).optional().describe("A train_sae operation, as NAME or RUN/NAME. The latest by default"),
};

export interface DictionarySource {
  readonly folder?: string | undefined;
  readonly from?: string | undefined;
}

/** Returns the earlier output that an operation needs if it does not load its dictionaries from a folder. */
export function sourceInputs({ folder, from }: DictionarySource): OutputRef[] {
  return folder === undefined ? [{ output: SAE_OUTPUT, from }] : [];
}

/** Checks at submission that a configured folder holds a dictionary. */
export async function checkSource(
  { folder, from }: DictionarySource,
  checkContext: AnalysisValidationContext,
): Promise<void> {
  if (folder === undefined) return;
  if (from !== undefined) throw invalidSpec("Give `folder` or `from`, not both.");
  await find(checkContext.configured(folder));
}

/** Loads one dictionary, or one for each layer in order, and checks that each fits the run's model. */
export async function loadDictionaries(
  { folder, from }: DictionarySource,
  context: OperationContext,
): Promise<SparseDictionary[]> {
  const files =
    folder === undefined ? (await context.input({ output: SAE_OUTPUT, from })).folder : context.configured(folder);
  const load = await find(files);
  return (await load()).map((dictionary) => fitted(dictionary, context.inspector.structure));
}

export const oneDictionaryOptions = {
  ...sourceOptions,
  layer: z.int().nonnegative().optional().describe("The layer to use, if there is a dictionary for each layer"),
  centred: z
    .boolean()
    .optional()
    .describe("Subtract each input's mean first. Defaults to what the dictionary's cfg.json implies"),
};

export async function loadOneDictionary(
  {
    layer,
    centred,
    ...source
  }: DictionarySource & { readonly layer?: number | undefined; readonly centred?: boolean | undefined },
  context: OperationContext,
): Promise<SparseDictionary> {
  const all = await loadDictionaries(source, context);
  const chosen = all.filter(({ hook }) => layer === undefined || hook.startsWith(`blocks.${layer}.`));
  const [dictionary] = chosen;
  if (dictionary && chosen.length === 1) return { ...dictionary, centred: centred ?? dictionary.centred };
  throw invalidSpec(`Set \`layer\` to the layer of one of these hooks: ${all.map(({ hook }) => hook).join(", ")}.`);
}

async function find(folder: ReadableFolder): Promise<() => Promise<SparseDictionary[]>> {
  const load = await findSaeLens(folder);
  if (load) return load;
  throw invalidSpec(
    "The folder holds no SAE or transcoder. Name the one that has cfg.json and sae_weights.safetensors in it.",
  );
}

function fitted(dictionary: SparseDictionary, structure: ModelStructure): SparseDictionary {
  const { hook, outputHook, head, encoder, decoder } = dictionary;
  const expect = (name: string, width: number | undefined): void => {
    const actual = widthOf(structure, name, name === hook ? head : undefined);
    if (width === actual) return;
    const message = `The dictionary is ${width} wide at ${name}, and the model ${actual}. Use the model that it was trained on.`;
    throw invalidSpec(message);
  };
  expect(hook, encoder.dims[1]);
  expect(outputHook, decoder.dims[1]);
  // With RMSNorm the mean affects the output, so TransformerLens never centres such a model.
  return { ...dictionary, centred: dictionary.centred && structure.centres };
}

/** Returns the width of a hook's activation, or of one of its heads, at each position. */
export function widthOf({ hooks }: ModelStructure, hook: string, head?: number): number {
  const [first, ...axes] = (Object.hasOwn(hooks, hook) && hooks[hook]) || [];
  if (!first) throw invalidSpec(`The model has no hook ${hook}.${didYouMean(hook, Object.keys(hooks))}`);
  if (first.axis !== "position")
    throw invalidSpec(`${hook} is not a vector at each position, so it has no dictionary.`);
  const heads = axes.find(({ axis }) => axis === "head")?.size ?? 0;
  if (head !== undefined && head >= heads) throw invalidSpec(`${hook} has no head ${head}.`);
  return axes.reduce((product, { size = 1 }) => product * size, 1) / (head === undefined ? 1 : heads);
}

/** Returns the inspector's matrix multiplication, bound to the run's abort signal. */
export function multiplyOn({ inspector, signal }: InspectionContext): MatrixMultiply {
  return (a, b) => inspector.multiply(a, b, signal);
}
