import type { KindName } from "../../../../domain/runs/kind-names.ts";

/** What a schema cannot say about a kind of run: which keys matter most, and what to begin with. */
interface KindGuide {
  readonly label: string;
  readonly purpose: string;
  /** Shown first and in this order. Every other key is folded away. */
  readonly leading: readonly string[];
  /** Text for the keys that a run needs and that have no default. */
  readonly starters?: Readonly<Record<string, string>>;
}

const PROMPTS = ["dataset", "columns.input"];
const PAIRS = [...PROMPTS, "columns.target"];
const SCHEDULE = ["epochs", "batch_size", "learning_rate", "max_steps"];
const ROLLOUTS = ["group_size", "generation.max_tokens", "batch_size", "max_steps"];

export const KINDS: Readonly<Record<KindName, KindGuide>> = {
  sft: {
    label: "Fine-tune",
    purpose: "Train a model on examples of the replies that you want.",
    leading: ["base_model", ...PAIRS, ...SCHEDULE, "test_size", "note"],
  },
  dpo: {
    label: "Preferences",
    purpose: "Train a model to prefer the better reply of each pair.",
    leading: ["base_model", ...PROMPTS, "columns.chosen", "columns.rejected", "beta", ...SCHEDULE],
  },
  grpo: {
    label: "Rewards",
    purpose: "Sample a group of replies to each row, and reinforce those that score higher.",
    leading: ["base_model", ...PAIRS, "rewards", ...ROLLOUTS],
    starters: { rewards: "[contains]" },
  },
  distill: {
    label: "Distil",
    purpose: "Move a student towards a teacher, on the student's own replies.",
    leading: ["base_model", "teacher", ...PROMPTS, "teacher_prompt", ...ROLLOUTS],
  },
  eval: {
    label: "Evaluate",
    purpose: "Score a model's replies to a dataset, or run a built-in eval by its name.",
    leading: ["model", ...PAIRS, "scorers", "eval", "limit", "generation.max_tokens", "generation.temperature"],
  },
  pipeline: {
    label: "Pipeline",
    purpose: "Make a new dataset by passing each row through a list of steps.",
    leading: ["source.dataset", "output", "steps", "limit", "max_cost"],
    starters: {
      steps: '- type: generate\n  model: builtin/tiny\n  prompt: "Ask a question about {{ text }}"\n  as: question',
    },
  },
  analysis: {
    label: "Analyse",
    purpose: "Look inside a local model, on a few prompts or on a dataset.",
    leading: ["model", "dataset", "prompts", "ops", "columns.input", "limit"],
    starters: { ops: "[logit_lens, attention]" },
  },
};
