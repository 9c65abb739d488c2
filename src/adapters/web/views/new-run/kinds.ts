import type { RunKindName } from "../../../../domain/runs/kind-names.ts";

/** How the form presents a run kind: the information that the spec's schema does not hold. */
interface RunKindForm {
  readonly label: string;
  readonly purpose: string;
  /** The spec keys that are shown first, in this order. The others are under "More settings". */
  readonly mainKeys: readonly string[];
  /** Initial text for the required keys that have no default. */
  readonly initialText?: Readonly<Record<string, string>>;
}

const PROMPTS = ["dataset", "columns.input"];
const PAIRS = [...PROMPTS, "columns.target"];
const SCHEDULE = ["epochs", "batch_size", "learning_rate", "max_steps"];
const ROLLOUTS = ["group_size", "generation.max_tokens", "batch_size", "max_steps"];

export const RUN_KIND_FORMS: Readonly<Record<RunKindName, RunKindForm>> = {
  tune: {
    label: "Tune",
    purpose: "Try each way to make a model from your examples, and test the best.",
    mainKeys: [...PAIRS, "test_dataset", "minutes", "note"],
  },
  sft: {
    label: "Fine-tune",
    purpose: "Train a model on examples of the replies that you want, or on raw text.",
    mainKeys: ["base_model", ...PAIRS, "columns.text", ...SCHEDULE, "test_size", "note"],
  },
  dpo: {
    label: "Preferences",
    purpose: "Train a model to prefer the better reply of each pair.",
    mainKeys: ["base_model", ...PROMPTS, "columns.chosen", "columns.rejected", "beta", ...SCHEDULE],
  },
  grpo: {
    label: "Rewards",
    purpose: "Sample a group of replies to each row, and reinforce those that score higher.",
    mainKeys: ["base_model", ...PAIRS, "rewards", ...ROLLOUTS],
    initialText: { rewards: "[contains]" },
  },
  distill: {
    label: "Distil",
    purpose: "Move a student towards a teacher, on the student's own replies.",
    mainKeys: ["base_model", "teacher", ...PROMPTS, "teacher_prompt", ...ROLLOUTS],
  },
  eval: {
    label: "Evaluate",
    purpose: "Score a model's replies to a dataset, or run a built-in eval by its name.",
    mainKeys: ["model", ...PAIRS, "scorers", "eval", "limit", "generation.max_tokens", "generation.temperature"],
  },
  pipeline: {
    label: "Pipeline",
    purpose: "Make a new dataset by passing each row through a list of steps.",
    mainKeys: ["source.dataset", "output", "steps", "limit", "max_cost"],
    initialText: {
      steps: '- type: generate\n  model: builtin/tiny\n  prompt: "Ask a question about {{ text }}"\n  as: question',
    },
  },
  analysis: {
    label: "Analyse",
    purpose: "Look inside a local model, on a few prompts or on a dataset.",
    mainKeys: ["model", "dataset", "prompts", "ops", "columns.input", "limit"],
    initialText: { ops: "[logit_lens, attention]" },
  },
};
