import { isChatOnly, type PinnedChatModel } from "../../../domain/models/pinned-model.ts";
import { renderPrompt } from "../../../domain/models/renderers/rendering.ts";
import type { DistillSpec, TaughtSpec } from "../../../domain/training/rl/distill-spec.ts";
import { type Episode, type Turn, trainedTurns } from "../../../domain/training/rl/episode.ts";
import { type PolicyDatum, policyData } from "../../../domain/training/rl/policy-datum.ts";
import { vocabularyClash, withTeacherPrompt } from "../../../domain/training/rl/teacher.ts";
import { specError } from "../../../domain/validation.ts";
import { type LoadedModel, type Models, openSampler } from "../../models/models.ts";
import type { RunContext } from "../../runs/run-context.ts";

type TeacherSettings = Pick<TaughtSpec, "teacher" | "teacher_prompt">;

/** The student's replies as datums with no advantage yet, and the teacher's logprobs at the same positions. */
export interface Marked {
  readonly data: readonly PolicyDatum[];
  readonly logprobs: readonly (readonly number[])[];
  /** Tokens that did not fit in the teacher's context, and so are left out. */
  readonly unread: number;
}

export interface Teacher {
  mark(episodes: readonly Episode[]): Promise<Marked>;
  close(): Promise<void>;
}

/** Settles who the teacher is, and refuses one that cannot score the student's tokens. */
export async function pinTeacher(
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

export async function openTeacher(spec: TaughtSpec, models: Models, run: RunContext): Promise<Teacher> {
  const model = await models.load(await run.model(spec.teacher), run.fetching);
  const sampler = await openSampler(model, run.fetching);

  async function markTurn(
    turn: Turn,
    { messages, tools }: Episode,
  ): Promise<{ datum: PolicyDatum; logprobs: number[] }[]> {
    const chat = withTeacherPrompt(messages.slice(0, messages.indexOf(turn.reply)), spec.teacher_prompt);
    const { tokens: observation } = await model.run(renderPrompt, chat, tools, contextOf(model));
    if (!observation) return [];
    const action = turn.action.slice(0, contextOf(model) - observation.length);
    if (action.length === 0) return [];
    const scored = await sampler.logprobs([...observation, ...action], run.signal, observation.length);
    // The two read prompts of different lengths, so their logprobs line up only from the end.
    const logprobs = [...turn.observation.slice(1).fill(0), ...scored];
    const read = { ...turn, action, logprobs: turn.logprobs.slice(0, action.length) };
    return policyData([read], 0).map((datum) => ({ datum, logprobs }));
  }

  return {
    async mark(played) {
      const episodes = played.map((episode) => ({ ...episode, turns: trainedTurns(episode, spec.train_on) }));
      const marking = episodes.flatMap((episode) => episode.turns.map((turn) => markTurn(turn, episode)));
      const marked = (await Promise.all(marking)).flat();
      const data = marked.map(({ datum }) => datum);
      const written = episodes.flatMap(({ turns }) => turns.flatMap(({ action }) => action)).length;
      const read = data.flatMap(({ mask }) => mask.filter(Boolean)).length;
      return { data, logprobs: marked.map(({ logprobs }) => logprobs), unread: written - read };
    },
    close: () => sampler.close(),
  };
}

/** Less one, because Tinker scores a text as the prompt of a one-token sample. */
function contextOf({ contextLength = Number.POSITIVE_INFINITY }: LoadedModel): number {
  return contextLength - 1;
}
