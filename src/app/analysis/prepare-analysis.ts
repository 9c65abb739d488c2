import type { AnalysisSpec } from "../../domain/analysis/analysis-spec.ts";
import { checkField } from "../../domain/analysis/inputs.ts";
import type { AnalysisValidationContext, OutputRef } from "../../domain/analysis/ops/operation.ts";
import { type OpSpec, operationOf, opName, optionsOf } from "../../domain/analysis/ops/ops.ts";
import { pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { isChatOnly, type PinnedModel, revisionOf } from "../../domain/models/pinned-model.ts";
import { checkAt, specError } from "../../domain/validation.ts";
import type { RunStore } from "../../ports/run-store.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import type { Models } from "../models/models.ts";
import type { PreparedRun } from "../runs/kinds.ts";
import type { AnalysisStore } from "./analysis-store.ts";
import { loadCases, needsNoCases, sampleChats } from "./cases.ts";
import { earlierRun, resolveOutput } from "./earlier-outputs.ts";
import { loadInspectable, refuseRemote } from "./inspectable-model.ts";

export interface AnalysisServices {
  readonly runs: RunStore;
  readonly models: Models;
  readonly datasets: Datasets;
  readonly analyses: AnalysisStore;
}

export async function prepareAnalysis(
  request: AnalysisSpec,
  services: AnalysisServices,
): Promise<PreparedRun<AnalysisSpec>> {
  checkKeys(request);
  const { model: name, revision, renderer, prompt_date: promptDate, from } = request;
  await refuseRemote(name, services.models);
  const pinned = await services.models.pin(name, { revision, renderer, promptDate });
  // The system prompt is pinned with the model, because without `chat` any dataset row may turn out to be a chat.
  const prompted = { ...pinned, systemPrompt: pinned.defaults?.system_prompt ?? "" };
  const model = await loadInspectable(name, prompted, services.models);
  const spec: AnalysisSpec = {
    ...request,
    revision: revisionOf(model.pinned),
    renderer: model.pinned.renderer,
    prompt_date: promptDate ?? model.pinned.promptDate,
    dataset: request.dataset && pinnedRef(await services.datasets.get(request.dataset)),
    system_prompt: request.system_prompt ?? (request.chat ? pinned.defaults?.system_prompt : undefined),
    ops: request.ops.map(optionsOf),
  };
  if (from !== undefined) await checkAt("from", () => earlierRun(from, services.runs), { asInvalidSpec: "not_found" });

  const models: Record<string, PinnedModel> = { [name]: model.pinned };
  const warnings = new Set<string>();
  const checkContext: AnalysisValidationContext = {
    model: name,
    cases: await loadCases(spec, model, services.datasets),
    tokenizer: model.profile.tokenizer,
    configured: (folder) => services.analyses.configured(folder),
    sampleChats: (other) => sampleChats(spec, other, model, services),
    warn: (message) => void warnings.add(message),
  };

  async function checkOutput(ref: OutputRef, index: number): Promise<void> {
    const source = await resolveOutput(ref, { before: spec.ops.slice(0, index), from }, services.runs);
    if (source.run === undefined) return;
    await services.analyses.get(source.run, source.name);
    const theirs = Object.values(await services.runs.models(source.run));
    if (theirs.some((each) => !isChatOnly(each) && each.base.source === model.pinned.base.source)) return;
    checkContext.warn(`${source.run}/${source.name} was made on another model, so it may mean nothing in ${name}.`);
  }

  async function checkOperation(op: OpSpec, index: number): Promise<void> {
    const [operation, options] = [operationOf(op), optionsOf(op)];
    for (const input of operation.inputs?.(options) ?? []) {
      if (typeof input === "string") checkField(input, checkContext.cases);
      else await checkOutput(input, index);
    }
    for (const other of operation.models?.(options) ?? []) {
      if (Object.hasOwn(models, other)) continue;
      await refuseRemote(other, services.models);
      models[other] = (await loadInspectable(other, await services.models.pin(other), services.models)).pinned;
    }
    await operation.check?.(options, checkContext);
  }

  for (const [index, op] of spec.ops.entries()) {
    const prefix = `${opName(op)}: `;
    await checkAt(`ops[${index}]`, () => checkOperation(op, index), { prefix, asInvalidSpec: "not_found" });
  }
  return { spec, models, warnings: [...warnings] };
}

function checkKeys(spec: AnalysisSpec): void {
  if ((spec.prompts === undefined) === (spec.dataset === undefined) && !needsNoCases(spec)) {
    throw specError("prompts", "give either `prompts` or `dataset`.");
  }
  if (spec.dataset !== undefined) return;
  const idle = (["columns", "template"] as const).find((key) => spec[key] !== undefined);
  if (idle) throw specError(idle, "this key is for a `dataset`. Leave it out.");
}
