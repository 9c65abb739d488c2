import { textOf } from "../../../domain/chat/message.ts";
import { isChatOnly } from "../../../domain/models/pinned-model.ts";
import type { SamplingSettings } from "../../../domain/runs/spec.ts";
import type { Example } from "../../../domain/tuning/example.ts";
import { holderOf } from "../../../domain/tuning/trial.ts";
import type { TunedSettings } from "../../../domain/tuning/tuned-model.ts";
import { instructionFor } from "../../../domain/tuning/tuned-model.ts";
import type { LoadedModel } from "../../models/models.ts";
import type { TuningData } from "../race/split-data.ts";
import type { Candidate, Round } from "./candidate.ts";
import { nearest } from "./nearest.ts";

const EXAMPLES = 8;
/** The examples in a prompt may take this many characters, or a third of a short context at two characters a token. */
const MAX_EXAMPLE_CHARACTERS = 4000;
/** A provider does not say whether its model reasons, so a hosted model gets room for that. */
const HOSTED_MAX_TOKENS = 4096;

/** The base model as it is, told the labels or the schema and shown the most similar training rows. */
export const prompted: Candidate = {
  name: "prompted",
  trained: false,
  usesBaseModel: true,
  rounds: ({ base_model }) => (base_model ? [promptedRound(base_model, 10)] : []),
};

/** Another model, prompted in the same way. */
export function rival(name: string, index: number): Candidate {
  return { name, suffix: `rival${index + 1}`, trained: false, isRival: true, rounds: () => [promptedRound(name, 11)] };
}

function promptedRound(name: string, order: number): Round {
  return {
    method: `${name.split("/").at(-1)} with examples`,
    order,
    async build(race) {
      const { run, data, spec } = race;
      const pinned = await run.model(name);
      // A model from an earlier tune run already has its own way of answering.
      if (pinned.tuned) return { model: pinned, rows: 0 };
      const index = holderOf(race.standings.trials, "candidate", nearest.name)?.model.tuned?.predictor;
      const loaded = isChatOnly(pinned) ? undefined : await race.models.load(pinned, race.budget.fetching);
      const maxCharacters = Math.min(MAX_EXAMPLE_CHARACTERS, Math.floor((loaded?.contextLength ?? Infinity) / 1.5));
      const own = loaded ? replySettings(data, loaded) : { max_tokens: HOSTED_MAX_TOKENS };
      const defaults = {
        ...own,
        ...pinned.defaults,
        system_prompt: spec.system_prompt ?? sharedSystemMessage(data.train) ?? pinned.defaults?.system_prompt,
      };
      const tuned: TunedSettings = {
        run: run.id,
        datasets: [data.datasets.train],
        singleTurn: data.singleTurn,
        instruction: instructionFor(data.constraint),
        examples: index && { index, count: EXAMPLES, maxCharacters },
        constraint: data.constraint,
      };
      return { model: { ...pinned, defaults, tuned }, rows: 0 };
    },
  };
}

function sharedSystemMessage(examples: readonly Example[]): string | undefined {
  const texts = new Set(examples.map(({ prompt: [first] }) => (first?.role === "system" ? textOf(first) : undefined)));
  return texts.size === 1 ? [...texts][0] : undefined;
}

const LONGEST_MEASURED = 16_000;

/** Greedy decoding, with room for a reply half as long again as nearly all the training targets. */
export function replySettings({ train, constraint }: TuningData, { profile }: LoadedModel): SamplingSettings {
  const byLength = train.map(({ target }) => target).sort((a, b) => b.length - a.length);
  const skipped = constraint ? 0 : Math.floor(train.length / 200);
  const longest = [...new Set(byLength.slice(skipped, skipped + 2000))].slice(0, 10);
  const tokens = Math.max(...longest.map((text) => profile.tokenizer.encode(text.slice(0, LONGEST_MEASURED)).length));
  return { temperature: 0, max_tokens: Math.ceil(1.5 * tokens) + 16 };
}
