import { inject, injectable } from "inversify";
import { getOrCreate } from "../../domain/collections.ts";
import { withSystemPrompt } from "../../domain/models/chat-defaults.ts";
import { isChatOnly, type PinnedChatModel, type PinnedModels } from "../../domain/models/pinned-model.ts";
import { renderReply } from "../../domain/models/renderers/rendering.ts";
import { Pcg64 } from "../../domain/random.ts";
import { judgeGeneration } from "../../domain/scoring/judging/rubric-options.ts";
import type { ScorerFunction } from "../../domain/scoring/project-scorer.ts";
import type { Score } from "../../domain/scoring/score.ts";
import type { Answer, ScorerServices } from "../../domain/scoring/scorers/scorer.ts";
import {
  checkScorer,
  createScorer,
  optionsOf,
  SCORER_TYPES,
  type ScorerSpec,
  scorerName,
} from "../../domain/scoring/scorers/scorers.ts";
import { checkAt } from "../../domain/validation.ts";
import type { GraderRegistry } from "../../ports/graders.ts";
import type { CircuitBreaker } from "../models/calls/circuit-breaker.ts";
import { ChatModels } from "../models/chat-models.ts";
import { Models, openSampler } from "../models/models.ts";
import { ProcessOffloader } from "../process-pool/offloader.ts";
import type { RunContext } from "../runs/run-context.ts";
import { TOKENS } from "../tokens.ts";
import { CustomScorers } from "./custom-scorers.ts";

const CUT_BEFORE_ANSWER: Score = {
  value: null,
  reason: "The reply reached max_tokens before its answer began. Raise generation.max_tokens.",
};

export interface ScoringOptions extends Pick<ScorerServices, "customScorers"> {
  /** The name of the model whose replies are scored, as the run pinned it. */
  readonly subject?: string;
  readonly seed: number;
  /** Whether judges' replies come from the cache, as the `cache` key of an eval says. */
  readonly cache?: boolean;
  /** Tracks the judges' calls that are failing or hanging. */
  readonly breaker?: CircuitBreaker;
  readonly maxCost?: number;
}

export interface LoadedScorers {
  /** Returns a score for each scorer, by name. Rejects when a judge's provider fails or the budget is spent. */
  score(answer: Answer, signal: AbortSignal, isCutBeforeAnswer?: boolean): Promise<Record<string, Score>>;
  close(): Promise<void>;
}

export interface ScoringSubject extends Pick<ScorerServices, "customScorers"> {
  /** The model whose replies are scored. Without one, `target_logprob` is refused. */
  readonly subject?: PinnedChatModel;
  /** The dataset's columns, against which the column names in scorers are checked. */
  readonly columns?: readonly string[];
  readonly maxCost?: number;
  /** Gives a scorer's place in the spec, such as `scorers[0]`, for error messages. */
  readonly placeOf?: (index: number) => string;
  /** The built-in names that the spec may use there. */
  readonly builtIn?: readonly string[];
}

/** Checks and opens scorers, for evals and for rewards alike. */
@injectable()
export class ScorerLoader {
  constructor(
    @inject(Models) private readonly models: Models,
    @inject(ChatModels) private readonly chats: ChatModels,
    @inject(TOKENS.graders) private readonly graders: GraderRegistry,
    @inject(ProcessOffloader) private readonly offloader: ProcessOffloader,
    @inject(CustomScorers) private readonly custom: CustomScorers,
  ) {}

  /** Checks and pins scorers at submission. The judges that it returns must be added to the run's models. */
  async prepare(
    specs: readonly ScorerSpec[],
    {
      subject,
      columns,
      maxCost,
      customScorers,
      placeOf = (index) => `scorers[${index}]`,
      builtIn = SCORER_TYPES,
    }: ScoringSubject,
  ): Promise<{ scorers: ScorerSpec[]; models: PinnedModels; warnings: string[] }> {
    const { models, chats, graders, offloader } = this;
    const judges: Record<string, PinnedChatModel> = {};
    const warnings: string[] = [];
    const scorers: ScorerSpec[] = [];
    for (const [index, spec] of specs.entries()) {
      const options = optionsOf(spec);
      scorers.push(
        options.type === "custom" ? await this.custom.pin(options, placeOf(index), builtIn, customScorers) : spec,
      );
      await checkScorer(spec, {
        where: placeOf(index),
        subject,
        columns,
        commands: graders.names,
        warn: (warning) => warnings.push(warning),
        async checkJsonSchema(schema, where) {
          await checkAt(where, () => offloader.checkSchema(schema), { asInvalidSpec: "invalid_request" });
        },
        async pinJudge(model, where) {
          const judge = await checkAt(where, () => models.pin(model), { asInvalidSpec: "invalid_request" });
          chats.checkBudget(model, judge, maxCost);
          judges[model] = chats.withServer(judge);
          return judge;
        },
      });
    }
    return { scorers, models: judges, warnings };
  }

  /**
   * Opens scorers for a run, which pays for their calls. Each judge, sampler or grader program is opened once, on first
   * use.
   */
  async open(
    specs: readonly ScorerSpec[],
    run: Pick<RunContext, "id" | "model" | "fetching">,
    { subject, seed, cache, maxCost, customScorers, breaker }: ScoringOptions,
  ): Promise<LoadedScorers> {
    const { models, chats, graders, offloader } = this;
    const opened: Promise<{ close(): Promise<void> }>[] = [];
    function once<T extends { close(): Promise<void> }>(open: (name: string) => Promise<T>): typeof open {
      const byName = new Map<string, Promise<T>>();
      return (name) =>
        getOrCreate(byName, name, () => {
          const opening = open(name);
          opened.push(opening);
          return opening;
        });
    }

    const graderNamed = once(async (name) => graders.open(name));
    const judgeNamed = once(async (name) => {
      const pinned = await run.model(name);
      const chat = await chats.open(name, pinned, { runId: run.id, maxCost, cache }, run.fetching);
      return { pinned, chat, close: () => chat.close() };
    });
    const weightsNamed = once(async (name) => {
      const model = await run.model(name);
      const format = await models.load(model, run.fetching);
      const sampler = await openSampler(format, run.fetching);
      return { defaults: model.defaults, format, sampler, close: () => sampler.close() };
    });

    const functions = new Map<string, ScorerFunction["score"]>();
    for (const options of specs.map(optionsOf)) {
      if (options.type === "custom") functions.set(scorerName(options), await this.custom.load(options, customScorers));
    }

    const tools: ScorerServices = {
      customScorers: functions,
      runInPool: offloader.run,
      checkJson: offloader.checkJson,
      async judge({ model, messages, generation: own, draw }, signal) {
        const { pinned, chat } = await judgeNamed(model);
        const drawn = { seed: new Pcg64([seed, draw]).next32(), cacheScope: `judgment/${draw}` };
        const reply = await chat.chat(
          { messages, generation: judgeGeneration(pinned, own), ...drawn },
          { signal, ...breaker?.listeners },
        );
        return { text: reply.text, truncated: reply.finishReason === "length", cost: reply.cost };
      },
      onlyChats: async (judge) => isChatOnly(await run.model(judge)),
      async command(name, answer, signal) {
        const { score, ...rest } = await (await graderNamed(name)).grade({ ...answer }, signal);
        return { value: score, ...rest };
      },
      async logprobs(input, reply, signal, model = subject) {
        if (model === undefined) throw new Error("Log-probabilities need the model that is being scored.");
        const { defaults, format, sampler } = await weightsNamed(model);
        const { tokens, weights } = await format.run(renderReply, withSystemPrompt(input, defaults), reply);
        const from = Math.max(1, weights.indexOf(1));
        return (await sampler.logprobs(tokens, signal, from)).filter((_, i) => weights[from + i]);
      },
    };

    const scorers = specs.map((spec) => [spec, createScorer(spec, tools)] as const);
    return {
      async score(answer, signal, isCutBeforeAnswer) {
        const scores: Record<string, Score> = {};
        for (const [spec, score] of scorers) {
          // target_logprob is the only scorer that does not read the reply.
          const hasNothingToRead = isCutBeforeAnswer && optionsOf(spec).type !== "target_logprob";
          scores[scorerName(spec)] = hasNothingToRead ? CUT_BEFORE_ANSWER : await score(answer, signal);
        }
        return scores;
      },
      async close() {
        const outcomes = await Promise.allSettled(opened);
        await Promise.all(outcomes.map((outcome) => outcome.status === "fulfilled" && outcome.value.close()));
      },
    };
  }
}
