import { requireColumns } from "../../domain/data/datasets/columns.ts";
import { type Dataset, pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { nameRows } from "../../domain/data/datasets/findings.ts";
import { checkEvalColumns, groupLimit, groupsOf, initialState } from "../../domain/evaluation/eval-case.ts";
import type { EvalRequest, EvalSpec } from "../../domain/evaluation/eval-spec.ts";
import { solverOptionsOf } from "../../domain/evaluation/solvers/solvers.ts";
import { generationOf, withDefaults } from "../../domain/models/chat-defaults.ts";
import type { ModelProfile } from "../../domain/models/model-profile.ts";
import { isChatOnly, type PinnedChatModel, withoutSystemPrompt } from "../../domain/models/pinned-model.ts";
import { type PinnedPrompt, promptRef } from "../../domain/models/prompts.ts";
import { type Generation, selectRows } from "../../domain/runs/spec.ts";
import { needsTarget, scaleOf, scorerName } from "../../domain/scoring/scorers/scorers.ts";
import { specError } from "../../domain/validation.ts";
import { checkRows } from "../data/datasets/check-rows.ts";
import type { PreparedRun, Toolbox } from "../runs/run-kind.ts";
import { prepareScorers } from "../scoring/prepare-scorers.ts";
import { contaminationWarnings } from "./contamination.ts";
import { openSolvers, prepareSolvers, rehearse } from "./examining/open-solvers.ts";
import { regradingSpec } from "./regrade.ts";

/** Room for a worked answer, and for reasoning before it. A provider does not say whether its model reasons. */
const MAX_TOKENS = { plain: 1024, reasoning: 4096 };

export async function prepareEval(request: EvalRequest, tools: Toolbox): Promise<PreparedRun<EvalSpec>> {
  const { spec: asked, pinned } = await pinModel(request, tools);
  checkReducer(asked);
  const dataset = await tools.datasets.get(asked.dataset);
  checkEvalColumns(asked.columns, dataset.columns);
  requireColumns("group_by", asked.group_by, dataset.columns);
  const { customScorers } = await tools.evals.codeOf(asked);
  const plan = { subject: pinned, columns: dataset.columns, maxCost: asked.max_cost, customScorers };
  const scoring = await prepareScorers(asked.scorers, plan, tools);
  if (asked.steering && Object.hasOwn(scoring.models, asked.model)) {
    // A run keeps one meaning for each name.
    throw specError(
      "steering",
      `${asked.model} also scores, and would be steered too. Give the scorer another name for it.`,
    );
  }
  const solvers = await prepareSolvers(asked, dataset, tools);
  const spec = { ...asked, dataset: pinnedRef(dataset), solvers };

  const warnings = [
    ...scoring.warnings,
    ...(await rowWarnings(spec, dataset, tools)),
    ...(await contaminationWarnings(spec, dataset, tools)),
  ];
  if (spec.repeats > 1 && spec.generation.temperature === 0) {
    warnings.push("At temperature 0 every repeat is the same reply. Raise generation.temperature.");
  }
  return { spec, models: { ...scoring.models, [spec.model]: pinned }, warnings };
}

async function pinModel(request: EvalRequest, tools: Toolbox): Promise<{ spec: EvalSpec; pinned: PinnedChatModel }> {
  if (request.replies_from !== undefined) {
    const spec = await regradingSpec(request, request.replies_from, tools);
    const pinned = (await tools.history.models(request.replies_from))[spec.model];
    if (!pinned) throw new Error(`Run ${request.replies_from} did not pin the model ${spec.model}.`);
    // The model is not asked again, so its provider may be anywhere by now.
    return { spec, pinned: { ...pinned, server: undefined } };
  }
  const spec = await tools.evals.resolve(request);
  const { backend: provider, revision, renderer, prompt_date: promptDate, steering } = spec;
  const pinned = tools.chats.withServer(
    await tools.models.pin(spec.model, { provider, revision, renderer, promptDate, steering }),
  );
  tools.chats.checkBudget(spec.model, pinned, spec.max_cost);
  const weights = !isChatOnly(pinned) && {
    revision: pinned.base.revision,
    renderer: pinned.renderer,
    prompt_date: promptDate ?? pinned.promptDate,
  };
  const mayReason = isChatOnly(pinned) || hasReasoningFormat((await tools.models.load(pinned)).profile);
  const generation = generationFor(pinned, spec.generation, MAX_TOKENS[mayReason ? "reasoning" : "plain"]);
  const prompt = await pinPrompt(request, spec, tools);
  const given = prompt?.text ?? spec.system_prompt;
  const prompted = { prompt: prompt && promptRef(prompt), system_prompt: given ?? trainedPrompt(pinned, spec) };
  const model = given === "" ? withoutSystemPrompt(pinned) : pinned;
  return {
    spec: { ...spec, backend: pinned.provider, generation, ...weights, ...prompted },
    pinned: given === undefined ? model : { ...model, prompt },
  };
}

/**
 * A checkpoint's prompt goes into the spec, so that samples and comparisons show it. Where a solver may write a system
 * message in its place, it stays the model's default, which is used only if the chat ends up without one.
 */
function trainedPrompt(model: PinnedChatModel, { solvers }: EvalSpec): string | undefined {
  if (isChatOnly(model) || model.systemPrompt !== model.defaults?.system_prompt) return undefined;
  const mayBeReplaced = solvers.some((solver) => ["system_message", "custom"].includes(solverOptionsOf(solver).type));
  return mayBeReplaced ? undefined : model.systemPrompt;
}

/** The run's own `prompt` or `system_prompt` wins over either in a named eval. A stored spec has both, and they agree. */
async function pinPrompt(request: EvalRequest, spec: EvalSpec, tools: Toolbox): Promise<PinnedPrompt | undefined> {
  const { prompt: ref, system_prompt: text } = (request.prompt ?? request.system_prompt) !== undefined ? request : spec;
  if (ref === undefined) return undefined;
  const prompt = await tools.prompts.pin(ref, "prompt");
  if (text === undefined || text === prompt.text) return prompt;
  throw specError("prompt", `system_prompt is not the text that ${ref} has now. Leave one of them out.`);
}

function hasReasoningFormat({ tokenizer, chatTemplate }: ModelProfile): boolean {
  return ["<think>", "<|channel|>"].some(
    (tag) => tokenizer.controlTokens.has(tag) || chatTemplate?.default?.includes(tag),
  );
}

/** Greedy unless told otherwise, but not at a provider: some hosted models refuse any temperature. */
function generationFor(model: PinnedChatModel, own: Generation, maxTokens: number): Generation {
  const fallback = { max_tokens: maxTokens, temperature: isChatOnly(model) ? undefined : 0 };
  return withDefaults<Generation>(fallback, withDefaults(generationOf(model.defaults), own));
}

function checkReducer({ reducer, repeats, scorers }: EvalSpec): void {
  if (typeof reducer === "string") return;
  if (reducer.k > repeats)
    throw specError("reducer.k", `pass_at needs k replies. Set repeats to ${reducer.k} or more.`);
  const unmarked = scorers.find((scorer) => scaleOf(scorer).pass === null);
  if (unmarked)
    throw specError("reducer", `pass_at counts right answers, and ${scorerName(unmarked)} has no pass mark.`);
}

/** Takes every row through the solvers without the model, so that no fault in one waits until replies are paid for. */
async function rowWarnings(spec: EvalSpec, dataset: Dataset, tools: Toolbox): Promise<string[]> {
  // A module's own solver may read the reply, which a rehearsal does not have, so the rehearsal ends before it.
  const own = spec.solvers.findIndex((solver) => solverOptionsOf(solver).type === "custom");
  const solve = await openSolvers(own < 0 ? spec : { ...spec, solvers: spec.solvers.slice(0, own) }, tools);
  const ids = selectRows(dataset.rows, spec);
  const checkGroups = groupLimit("group_by");
  const untargeted: number[] = [];
  await checkRows(tools.datasets.scan(dataset, ids), async (row) => {
    const { targets } = await solve(initialState(row, spec), rehearse);
    if (targets.length === 0) untargeted.push(row.line);
    checkGroups(groupsOf(row, spec.group_by));
  });
  if (own >= 0 || untargeted.length === 0 || !spec.scorers.some(needsTarget)) return [];
  if (untargeted.length < ids.length) return [`With no target, ${nameRows(untargeted)} will be left unscored.`];
  throw specError("columns.target", "no row has a target. Name its column, or end each chat with the wanted reply.");
}
