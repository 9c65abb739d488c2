import type { AnalysisSpec } from "../../domain/analysis/analysis-spec.ts";
import { checkField } from "../../domain/analysis/inputs.ts";
import type { OperationCheckContext, OutputRef } from "../../domain/analysis/ops/operation.ts";
import { operationOf, opName, optionsOf } from "../../domain/analysis/ops/ops.ts";
import { pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { TunesmithError } from "../../domain/errors.ts";
import { isChatOnly, type PinnedModel } from "../../domain/models/pinned-model.ts";
import { specError } from "../../domain/validation.ts";
import type { RunStore } from "../../ports/run-store.ts";
import type { Datasets } from "../data/datasets/datasets.ts";
import type { Models } from "../models/models.ts";
import type { PreparedRun } from "../runs/kinds.ts";
import type { AnalysisStore } from "./analysis-store.ts";
import { loadCases, needsNoCases } from "./cases.ts";
import { inspectable, refuseRemote } from "./inspectable.ts";
import { sampleChats } from "./sample-chats.ts";
import { earlierRun, sourceOf } from "./sources.ts";

export interface AnalysisServices {
  readonly runs: RunStore;
  readonly models: Models;
  readonly datasets: Datasets;
  readonly analyses: AnalysisStore;
}

export async function prepareAnalysis(
  request: AnalysisSpec,
  tools: AnalysisServices,
): Promise<PreparedRun<AnalysisSpec>> {
  checkKeys(request);
  const { model: name, revision, renderer, prompt_date: promptDate, from } = request;
  await refuseRemote(name, tools.models);
  const pinned = await tools.models.pin(name, { revision, renderer, promptDate });
  // Without `chat`, only the rows say which texts are chats, so the prompt has to stay with the model.
  const prompted = { ...pinned, systemPrompt: pinned.defaults?.system_prompt ?? "" };
  const model = await inspectable(name, prompted, tools.models);
  const spec: AnalysisSpec = {
    ...request,
    revision: model.pinned.base.revision,
    renderer: model.pinned.renderer,
    prompt_date: promptDate ?? model.pinned.promptDate,
    dataset: request.dataset && pinnedRef(await tools.datasets.get(request.dataset)),
    system_prompt: request.system_prompt ?? (request.chat ? pinned.defaults?.system_prompt : undefined),
    ops: request.ops.map(optionsOf),
  };
  if (from !== undefined) await at("from", "", () => earlierRun(from, tools.runs));

  const models: Record<string, PinnedModel> = { [name]: model.pinned };
  const warnings = new Set<string>();
  const preflight: OperationCheckContext = {
    model: name,
    cases: await loadCases(spec, model, tools.datasets),
    tokenizer: model.profile.tokenizer,
    configured: (folder) => tools.analyses.configured(folder),
    sampleChats: (other) => sampleChats(spec, other, model, tools),
    warn: (message) => void warnings.add(message),
  };

  async function checkOutput(ref: OutputRef, index: number): Promise<void> {
    const source = await sourceOf(ref, { before: spec.ops.slice(0, index), from }, tools.runs);
    if (source.run === undefined) return;
    await tools.analyses.get(source.run, source.name);
    const theirs = Object.values(await tools.runs.models(source.run));
    if (theirs.some((each) => !isChatOnly(each) && each.base.source === model.pinned.base.source)) return;
    preflight.warn(`${source.run}/${source.name} was made on another model, so it may mean nothing in ${name}.`);
  }

  for (const [index, op] of spec.ops.entries()) {
    const [operation, options] = [operationOf(op), optionsOf(op)];
    await at(`ops[${index}]`, `${opName(op)}: `, async () => {
      for (const input of operation.inputs?.(options) ?? []) {
        if (typeof input === "string") checkField(input, preflight.cases);
        else await checkOutput(input, index);
      }
      for (const other of operation.models?.(options) ?? []) {
        if (Object.hasOwn(models, other)) continue;
        await refuseRemote(other, tools.models);
        models[other] = (await inspectable(other, await tools.models.pin(other), tools.models)).pinned;
      }
      await operation.check?.(options, preflight);
    });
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

/** Gives a refusal its place in the spec. */
async function at(where: string, lead: string, check: () => Promise<unknown>): Promise<void> {
  try {
    await check();
  } catch (cause) {
    if (!(cause instanceof TunesmithError)) throw cause;
    const message = lead + cause.message;
    const code = cause.code === "not_found" ? "invalid_spec" : cause.code;
    throw new TunesmithError(code, `${where}: ${message}`, { faults: [{ where, message }], cause });
  }
}
