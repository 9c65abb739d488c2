import { z } from "zod";
import { nameOrOptions, typeOf } from "../../runs/name-or-options.ts";
import { ablation } from "./ablation.ts";
import { attention } from "./attention.ts";
import { attributionGraph } from "./attribution-graph.ts";
import { conceptDirection } from "./concept-direction.ts";
import { diff } from "./diff.ts";
import { directAttribution } from "./direct-attribution.ts";
import { intervene } from "./intervene.ts";
import { latentAttribution } from "./latent-attribution.ts";
import { logitDiff } from "./logit-diff.ts";
import { logitLens } from "./logit-lens.ts";
import { loss } from "./loss.ts";
import type { AnalysisOperation, OperationContext, OperationDefinition, OperationResult } from "./operation.ts";
import { activationPatching, attributionPatching } from "./patching.ts";
import { saeLatents } from "./sae-latents.ts";
import { type TrainSaeOptions, trainSae } from "./train-sae.ts";

/** All the analysis operations. Each key equals the `type` in that operation's options. */
const OPERATIONS = {
  diff,
  logit_diff: logitDiff,
  loss,
  logit_lens: logitLens,
  attention,
  direct_attribution: directAttribution,
  ablation,
  activation_patching: activationPatching,
  attribution_patching: attributionPatching,
  concept_direction: conceptDirection,
  intervene,
  train_sae: trainSae,
  sae_latents: saeLatents,
  latent_attribution: latentAttribution,
  attribution_graph: attributionGraph,
};

type OperationType = keyof typeof OPERATIONS;
type OperationOptionsSchema = (typeof OPERATIONS)[OperationType]["options"];
const TYPES = Object.keys(OPERATIONS) as OperationType[];

const optionsSchema = z.discriminatedUnion(
  "type",
  Object.values(OPERATIONS).map(({ options }) => options) as [OperationOptionsSchema, ...OperationOptionsSchema[]],
);

export const opSpecSchema = nameOrOptions(optionsSchema, TYPES);
export type OpSpec = z.infer<typeof opSpecSchema>;

/** Returns an operation's options with every default filled in. */
export function optionsOf(spec: OpSpec): z.output<OperationOptionsSchema> {
  return typeof spec === "string" ? optionsSchema.parse({ type: spec }) : spec;
}

/** Returns the name under which an operation's result is stored. */
export function opName(spec: OpSpec): string {
  return typeof spec === "string" ? spec : (spec.name ?? spec.type);
}

export function operationOf(spec: OpSpec): OperationDefinition {
  return OPERATIONS[typeOf(spec)];
}

/** Runs any operation except `train_sae`, whose training loop is in app/analysis. */
export function runOperation(
  options: Exclude<z.output<OperationOptionsSchema>, TrainSaeOptions>,
  context: OperationContext,
): Promise<OperationResult> {
  const operation: AnalysisOperation = OPERATIONS[options.type];
  return operation.run(options, context);
}

export function producersOf(output: string): string[] {
  return TYPES.filter((type) => OPERATIONS[type].outputs?.includes(output));
}
