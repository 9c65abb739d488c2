import { inject, injectable } from "inversify";
import { requireColumns } from "../../domain/data/datasets/columns.ts";
import { type Dataset, pinnedRef } from "../../domain/data/datasets/dataset.ts";
import { nameRows } from "../../domain/data/datasets/findings.ts";
import { checkEvalColumns, groupLimit, groupsOf, initialState } from "../../domain/evaluation/eval-case.ts";
import type { EvalRequest, EvalSpec } from "../../domain/evaluation/eval-spec.ts";
import { solverOptionsOf } from "../../domain/evaluation/solvers/solvers.ts";
import { generationOf, withDefaults } from "../../domain/models/chat-defaults.ts";
import type { ModelProfile } from "../../domain/models/model-profile.ts";
import { isChatOnly, type PinnedChatModel, revisionOf, withoutSystemPrompt } from "../../domain/models/pinned-model.ts";
import { type PinnedPrompt, promptRef } from "../../domain/models/prompts.ts";
import { type SamplingSettings, selectRows } from "../../domain/runs/spec.ts";
import {
  corpusMetricOf,
  needsTarget,
  readsToolCalls,
  scaleOf,
  scorerName,
} from "../../domain/scoring/scorers/scorers.ts";
import { specError } from "../../domain/validation.ts";
import type { RunStore } from "../../ports/run-store.ts";
import { checkRows } from "../data/datasets/check-rows.ts";
import { Datasets } from "../data/datasets/datasets.ts";
import { ChatModels } from "../models/chat-models.ts";
import { ExportedSamplers } from "../models/exported-samplers.ts";
import { Models } from "../models/models.ts";
import { Prompts } from "../models/prompts.ts";
import type { PreparedRun } from "../runs/kinds.ts";
import { ScorerLoader } from "../scoring/scoring.ts";
import { TOKENS } from "../tokens.ts";
import { ContaminationCheck } from "./contamination.ts";
import { NamedEvals } from "./named-evals.ts";
import { regradingSpec } from "./regrade.ts";
import { emptyReply, SolverLoader } from "./solvers.ts";

/** The default `max_tokens`. A provider does not say whether its model reasons, so hosted models get the larger one. */
const MAX_TOKENS = { plain: 1024, reasoning: 4096 };

/** Checks an eval at submission, and pins its model, rows, prompt and judges. */
@injectable()
export class PrepareEval {
  constructor(
    @inject(TOKENS.runStore) private readonly runs: RunStore,
    @inject(Models) private readonly models: Models,
    @inject(ChatModels) private readonly chats: ChatModels,
    @inject(Prompts) private readonly prompts: Prompts,
    @inject(Datasets) private readonly datasets: Datasets,
    @inject(NamedEvals) private readonly evals: NamedEvals,
    @inject(SolverLoader) private readonly solvers: SolverLoader,
    @inject(ScorerLoader) private readonly scoring: ScorerLoader,
    @inject(ContaminationCheck) private readonly contamination: ContaminationCheck,
    @inject(ExportedSamplers) private readonly exports: ExportedSamplers,
  ) {}

  async prepare(request: EvalRequest): Promise<PreparedRun<EvalSpec>> {
    const { spec: asked, pinned } = await this.pinModel(request);
    const dataset = await this.datasets.get(asked.dataset);
    checkEvalColumns(asked.columns, dataset.columns);
    requireColumns("group_by", asked.group_by, dataset.columns);
    const { customScorers } = await this.evals.codeOf(asked);
    const plan = { subject: pinned, columns: dataset.columns, maxCost: asked.max_cost, customScorers };
    const scoring = await this.scoring.prepare(asked.scorers, plan);
    checkReducer({ ...asked, scorers: scoring.scorers });
    if ((asked.steering || asked.export) && Object.hasOwn(scoring.models, asked.model)) {
      // A run pins one model for each name, so a name cannot be both changed and unchanged.
      const [key, change] = asked.steering ? ["steering", "steered"] : ["export", "rounded"];
      throw specError(
        key,
        `${asked.model} also scores, and would be ${change} too. Give the scorer another name for it.`,
      );
    }
    const solvers = await this.solvers.prepare(asked, dataset);
    const spec = { ...asked, dataset: pinnedRef(dataset), solvers, scorers: scoring.scorers };

    const warnings = [
      ...scoring.warnings,
      ...(await this.rowWarnings(spec, dataset)),
      ...(await this.contamination.warnings(spec, dataset, pinned)),
    ];
    if (spec.repeats > 1 && spec.generation.temperature === 0) {
      warnings.push("At temperature 0 every repeat is the same reply. Raise generation.temperature.");
    }
    return { spec, models: { ...scoring.models, [spec.model]: pinned }, warnings };
  }

  private async pinModel(request: EvalRequest): Promise<{ spec: EvalSpec; pinned: PinnedChatModel }> {
    if (request.replies_from !== undefined) {
      const spec = await regradingSpec(request, request.replies_from, this.runs, this.evals);
      const pinned = (await this.runs.models(request.replies_from))[spec.model];
      if (!pinned) throw new Error(`Run ${request.replies_from} did not pin the model ${spec.model}.`);
      // A regrade does not call the model, so it does not matter if the provider's address has changed.
      return { spec, pinned: { ...pinned, server: undefined } };
    }
    const spec = await this.evals.resolve(request);
    const { backend: provider, revision, renderer, prompt_date: promptDate, steering } = spec;
    const named = await this.models.pin(spec.model, { provider, revision, renderer, promptDate, steering });
    const pinned = this.chats.withServer(
      spec.export ? await this.exports.pin(named, { model: spec.model, ...spec.export }) : named,
    );
    this.chats.checkBudget(spec.model, pinned, spec.max_cost);
    const weights = !isChatOnly(pinned) && {
      revision: revisionOf(pinned),
      renderer: pinned.renderer,
      prompt_date: promptDate ?? pinned.promptDate,
    };
    const mayReason = isChatOnly(pinned) || hasReasoningFormat((await this.models.load(pinned)).profile);
    const generation = generationFor(pinned, spec.generation, MAX_TOKENS[mayReason ? "reasoning" : "plain"]);
    const prompt = await this.pinPrompt(request, spec);
    const given = prompt?.text ?? spec.system_prompt;
    const prompted = { prompt: prompt && promptRef(prompt), system_prompt: given ?? trainedPrompt(pinned, spec) };
    const model = given === "" ? withoutSystemPrompt(pinned) : pinned;
    return {
      spec: { ...spec, backend: pinned.provider, generation, ...weights, ...prompted },
      pinned: given === undefined ? model : { ...model, prompt },
    };
  }

  /**
   * Pins the eval's versioned prompt. The request's own `prompt` or `system_prompt` overrides both keys of a named
   * eval. A stored spec that is submitted again has both keys, and they must agree.
   */
  private async pinPrompt(request: EvalRequest, spec: EvalSpec): Promise<PinnedPrompt | undefined> {
    const { prompt: ref, system_prompt: text } =
      (request.prompt ?? request.system_prompt) !== undefined ? request : spec;
    if (ref === undefined) return undefined;
    const prompt = await this.prompts.pin(ref, "prompt");
    if (text === undefined || text === prompt.text) return prompt;
    throw specError("prompt", `system_prompt is not the text that ${ref} has now. Leave one of them out.`);
  }

  /**
   * Takes every row through the solvers without calling the model, so that a faulty row is found before replies are
   * paid for.
   */
  private async rowWarnings(spec: EvalSpec, dataset: Dataset): Promise<string[]> {
    // A custom solver may read the model's reply, which this dry run does not have, so the dry run stops before it.
    const own = spec.solvers.findIndex((solver) => solverOptionsOf(solver).type === "custom");
    const solve = await this.solvers.open(own < 0 ? spec : { ...spec, solvers: spec.solvers.slice(0, own) });
    const ids = selectRows(dataset.rows, spec);
    const checkGroups = groupLimit("group_by");
    const untargeted: number[] = [];
    await checkRows(this.datasets.scan(dataset, ids), async (row) => {
      const { targets, targetCalls } = await solve(initialState(row, spec), emptyReply);
      if (targets.length === 0 && !(targetCalls?.length && spec.scorers.some(readsToolCalls)))
        untargeted.push(row.line);
      checkGroups(groupsOf(row, spec.group_by));
    });
    if (own >= 0 || untargeted.length === 0 || !spec.scorers.some(needsTarget)) return [];
    if (untargeted.length < ids.length) return [`With no target, ${nameRows(untargeted)} will be left unscored.`];
    const advice = "Name its column, or end each chat with the wanted reply. Score tool calls with tool_calls.";
    throw specError("columns.target", `no row has a target. ${advice}`);
  }
}

/**
 * The system prompt that a checkpoint was trained with, to be written into the spec so that samples and comparisons
 * show it. It is left out if a solver may write its own system message, and then applies only to chats without one.
 */
function trainedPrompt(model: PinnedChatModel, { solvers }: EvalSpec): string | undefined {
  if (isChatOnly(model) || model.systemPrompt !== model.defaults?.system_prompt) return undefined;
  const mayBeReplaced = solvers.some((solver) => ["system_message", "custom"].includes(solverOptionsOf(solver).type));
  return mayBeReplaced ? undefined : model.systemPrompt;
}

function hasReasoningFormat({ tokenizer, chatTemplate }: ModelProfile): boolean {
  return ["<think>", "<|channel|>", "<|content_thinking|>", "<|end_of_msg|>"].some(
    (tag) => tokenizer.controlTokens.has(tag) || chatTemplate?.default?.includes(tag),
  );
}

/**
 * Fills in the sampling settings. The default is greedy, except for hosted models, some of which refuse any
 * temperature.
 */
function generationFor(model: PinnedChatModel, own: SamplingSettings, maxTokens: number): SamplingSettings {
  const fallback = { max_tokens: maxTokens, temperature: isChatOnly(model) ? undefined : 0 };
  return withDefaults<SamplingSettings>(fallback, withDefaults(generationOf(model.defaults), own));
}

function checkReducer({ reducer, repeats, scorers }: EvalSpec): void {
  if (typeof reducer === "string") return;
  if (reducer.k > repeats)
    throw specError("reducer.k", `pass_at needs k replies. Set repeats to ${reducer.k} or more.`);
  const corpus = scorers.find(corpusMetricOf);
  if (corpus) {
    throw specError("reducer", `pass_at is a mean over rows, and ${scorerName(corpus)} is not. Use mean or majority.`);
  }
  const unmarked = scorers.find((scorer) => scaleOf(scorer).pass === null);
  if (unmarked)
    throw specError("reducer", `pass_at counts right answers, and ${scorerName(unmarked)} has no pass mark.`);
}
