import { inject, injectable } from "inversify";
import { type Message, textOf } from "../../../domain/chat/message.ts";
import type { Tokenizer } from "../../../domain/chat/tokens.ts";
import { isChatOnly, type PinnedChatModel } from "../../../domain/models/pinned-model.ts";
import { renderPrompt } from "../../../domain/models/renderers/rendering.ts";
import { knownMean } from "../../../domain/statistics/moments.ts";
import type { TrainingMetrics } from "../../../domain/training/metrics.ts";
import { type Episode, type EpisodeTurn, trainedTurns } from "../../../domain/training/rl/episode.ts";
import type { DistillResult, DistillSpec, DistillSpecWithTeacher } from "../../../domain/training/rl/on-policy-spec.ts";
import { logprobGaps, type PolicyDatum, policyData, withKlPenalty } from "../../../domain/training/rl/policy-datum.ts";
import type { ResolvedSpec } from "../../../domain/training/training-spec.ts";
import { specError } from "../../../domain/validation.ts";
import { type LoadedModel, Models, openSampler } from "../../models/models.ts";
import type { PreparedRun, RunKind, RunSpecChecker } from "../../runs/kinds.ts";
import type { RunContext } from "../../runs/run-context.ts";
import { TrainingService } from "../training-service.ts";
import { type OnPolicyMethod, OnPolicyTraining } from "./on-policy.ts";

const UNREAD_WARNING =
  "Some replies did not fit in the teacher's context. Their ends are not trained on; teacher_unread_tokens counts them.";

/** On-policy distillation: the student samples replies, and is trained toward the teacher's token probabilities. */
@injectable()
export class DistillKind implements RunKind<"distill"> {
  readonly name = "distill";
  readonly idPrefix = "e";

  constructor(
    @inject(TrainingService) private readonly training: TrainingService,
    @inject(OnPolicyTraining) private readonly onPolicy: OnPolicyTraining,
    @inject(Models) private readonly models: Models,
  ) {}

  prepare(written: DistillSpec, checkSpec: RunSpecChecker): Promise<PreparedRun<ResolvedSpec<DistillSpecWithTeacher>>> {
    return this.training.prepare(written, checkSpec, async (pinned) => {
      const { model } = pinned;
      const { spec, warnings } = await this.onPolicy.prepare(pinned);
      const teacher = await pinTeacher(spec, model, this.models);
      return {
        spec: { ...spec, ...teacher.settings },
        models: { [spec.base_model]: model.pinned, [teacher.settings.teacher]: teacher.pinned },
        warnings: [...warnings, ...teacher.warnings],
      };
    });
  }

  async execute(spec: ResolvedSpec<DistillSpecWithTeacher>, run: RunContext): Promise<DistillResult> {
    const model = await this.training.baseModel(spec, run);
    const teacher = await openTeacher(spec, this.models, run);
    const penalty = { coefficient: spec.kl_penalty_coef, discount: spec.kl_discount_factor, centred: false };
    const method: OnPolicyMethod = {
      async buildBatch(groups) {
        const scores = await teacher.score(groups.flat());
        if (scores.unread > 0) await run.warn(UNREAD_WARNING);
        return { data: withKlPenalty(scores.data, scores.logprobs, penalty).data, metrics: metricsOf(scores) };
      },
      evaluate: async (groups) => metricsOf(await teacher.score(groups.flat())),
    };
    try {
      const { metrics, ...trained } = await this.onPolicy.train(spec, model, method, run);
      return {
        ...trained,
        teacher_kl: metrics.teacher_kl ?? null,
        initial_test_teacher_kl: (await run.metricsAt(0))?.["test/teacher_kl"] ?? null,
        test_teacher_kl: metrics["test/teacher_kl"] ?? null,
      };
    } finally {
      await teacher.close();
    }
  }
}

function metricsOf({ data, logprobs, unread }: TeacherScores): TrainingMetrics {
  return { teacher_kl: knownMean(logprobGaps(data, logprobs)), teacher_unread_tokens: unread };
}

type TeacherSettings = Pick<DistillSpecWithTeacher, "teacher" | "teacher_prompt">;

/** The student's replies as datums with zero advantages, and the teacher's logprobs at the same positions. */
interface TeacherScores {
  readonly data: readonly PolicyDatum[];
  readonly logprobs: readonly (readonly number[])[];
  /** The number of tokens that were left out because they did not fit in the teacher's context. */
  readonly unread: number;
}

interface TeacherModel {
  score(episodes: readonly Episode[]): Promise<TeacherScores>;
  close(): Promise<void>;
}

/** Resolves and pins the teacher model. Refuses a teacher that cannot score the student's tokens. */
async function pinTeacher(
  spec: DistillSpec,
  student: LoadedModel,
  models: Models,
): Promise<{ settings: TeacherSettings; pinned: PinnedChatModel; warnings: string[] }> {
  const name = spec.teacher ?? spec.base_model;
  const isStudent = name === spec.base_model;
  const pinned = await models.pin(name, isStudent ? { provider: spec.backend, revision: spec.revision } : {});
  if (isChatOnly(pinned)) {
    const advice = "Use a model on `local` or on a provider of type tinker, or train on its replies with sft.";
    throw specError("teacher", `"${pinned.provider}" offers ${name} only for chat, without logprobs. ${advice}`);
  }
  const model = isStudent ? student : await models.load(pinned);
  const clash = vocabularyClash(student.profile.tokenizer, model.profile.tokenizer);
  if (clash) {
    const advice = "Choose a teacher of the student's family, or train on its replies with sft.";
    throw specError("teacher", `${name} has another vocabulary than ${spec.base_model}: ${clash}. ${advice}`);
  }

  const settings = { teacher: name, teacher_prompt: spec.teacher_prompt ?? pinned.defaults?.system_prompt };
  if (isStudent && [undefined, spec.system_prompt].includes(settings.teacher_prompt)) {
    throw specError("teacher", "a student learns nothing from itself. Name another model, or give a teacher_prompt.");
  }
  const shortest = withTeacherPrompt([{ role: "user", content: "?" }], settings.teacher_prompt);
  const { tooLong } = await model.run(renderPrompt, shortest, [], contextOf(model));
  if (tooLong) {
    throw specError("teacher_prompt", `it takes ${tooLong}, and ${name} reads ${contextOf(model)}. Shorten it.`);
  }
  const prompt = spec.teacher_prompt === undefined ? pinned.prompt : undefined;
  return { settings, pinned: { ...model.pinned, prompt }, warnings: rendererWarnings(student, model) };
}

function rendererWarnings(student: LoadedModel, teacher: LoadedModel): string[] {
  if (student.rendererName === teacher.rendererName) return [];
  return [
    `The student's renderer is ${student.rendererName} and the teacher's is ${teacher.rendererName}. The teacher will ` +
      "mark down what only the student's format calls for, such as the end of a reply, which can make the student " +
      `worse. Set \`renderer: ${teacher.rendererName}\` if the student can use it.`,
  ];
}

async function openTeacher(spec: DistillSpecWithTeacher, models: Models, run: RunContext): Promise<TeacherModel> {
  const model = await models.load(await run.model(spec.teacher), run.fetching);
  const sampler = await openSampler(model, run.fetching);

  async function scoreTurn(
    turn: EpisodeTurn,
    { messages, tools }: Episode,
  ): Promise<{ datum: PolicyDatum; logprobs: number[] }[]> {
    const chat = withTeacherPrompt(messages.slice(0, messages.indexOf(turn.reply)), spec.teacher_prompt);
    const { tokens: observation } = await model.run(renderPrompt, chat, tools, contextOf(model));
    if (!observation) return [];
    const action = turn.action.slice(0, contextOf(model) - observation.length);
    if (action.length === 0) return [];
    const scored = await sampler.logprobs([...observation, ...action], run.signal, observation.length);
    // The teacher's and the student's prompts differ in length, so their logprobs are aligned from the end.
    const logprobs = [...turn.observation.slice(1).fill(0), ...scored];
    const read = { ...turn, action, logprobs: turn.logprobs.slice(0, action.length) };
    return policyData([read], 0).map((datum) => ({ datum, logprobs }));
  }

  return {
    async score(sampled) {
      const episodes = sampled.map((episode) => ({ ...episode, turns: trainedTurns(episode, spec.train_on) }));
      const pending = episodes.flatMap((episode) => episode.turns.map((turn) => scoreTurn(turn, episode)));
      const scoredTurns = (await Promise.all(pending)).flat();
      const data = scoredTurns.map(({ datum }) => datum);
      const written = episodes.flatMap(({ turns }) => turns.flatMap(({ action }) => action)).length;
      const read = data.flatMap(({ mask }) => mask.filter(Boolean)).length;
      return { data, logprobs: scoredTurns.map(({ logprobs }) => logprobs), unread: written - read };
    },
    close: () => sampler.close(),
  };
}

/** The teacher's context length less one token, since Tinker scores a text by sampling one token after it. */
function contextOf({ contextLength = Number.POSITIVE_INFINITY }: LoadedModel): number {
  return contextLength - 1;
}

/**
 * Adds the teacher's system prompt to a chat. Elsewhere a row's own system message replaces the default prompt, but
 * here both are kept, or the teacher would see the same chat as the student.
 */
export function withTeacherPrompt(messages: readonly Message[], prompt: string | undefined): readonly Message[] {
  if (prompt === undefined) return messages;
  const [first, ...rest] = messages;
  if (first?.role !== "system") return [{ role: "system", content: prompt }, ...messages];
  // A student that started from the teacher's checkpoint has its prompt already.
  if (textOf(first) === prompt) return messages;
  return [{ ...first, content: `${prompt}\n\n${textOf(first)}` }, ...rest];
}

/** Describes the first token id that differs between the student's and the teacher's vocabulary, if there is one. */
function vocabularyClash(student: Tokenizer, teacher: Tokenizer): string | undefined {
  const shown = (spelling: string | undefined): string =>
    spelling === undefined ? "unused" : JSON.stringify(spelling);
  // Some vocabularies leave ids unused before their control tokens.
  const lastControl = Math.max(0, ...student.controlTokens.values(), ...teacher.controlTokens.values());
  for (let id = 0; ; id++) {
    const [ours, theirs] = [student.spellingOf(id), teacher.spellingOf(id)];
    if (ours !== theirs) return `token ${id} is ${shown(ours)} to the student and ${shown(theirs)} to the teacher`;
    if (ours === undefined && id > lastControl) return undefined;
  }
}
