import { definedEntries } from "../collections.ts";
import { type Dataset, type DatasetOrigin, pinnedRef } from "../data/datasets/dataset.ts";
import type { Checkpoint } from "../runs/checkpoint.ts";
import type { Run } from "../runs/run.ts";
import { type GgufWeightType, ggufFileName, nestsLanguageModel, type WeightFormat } from "./export.ts";

export interface ModelCardData {
  readonly model: string;
  readonly format: WeightFormat["format"];
  readonly dtype: GgufWeightType;
  /** The base model. `name` is never a path, because a model card is shared and must not reveal server details. */
  readonly base: {
    readonly name: string;
    readonly revision?: string;
    readonly onHub: boolean;
    readonly modelType?: string;
  };
  readonly method: "lora" | "full";
  readonly renderer: string;
  readonly systemPrompt: string | undefined;
  readonly stopTexts: readonly string[];
  /** The runs that trained the model, oldest first. Empty for a checkpoint that was trained elsewhere. */
  readonly stages: readonly TrainingStage[];
}

export interface TrainingStage {
  readonly run: Run;
  readonly checkpoint: Checkpoint;
  readonly dataset: Dataset;
}

/** Writes an exported model's README.md, with the metadata that the Hugging Face Hub reads. */
export function modelCard(facts: ModelCardData): string {
  const { model, format, dtype, base, renderer, systemPrompt, stages } = facts;
  const adapter = format === "adapter" ? "A LoRA adapter for" : "A LoRA adapter merged into";
  const what = facts.method === "full" ? "A full fine-tune of" : adapter;
  const revision = base.revision ? ` at revision \`${base.revision}\`` : "";
  const paragraphs = [
    `---\n${yamlLines(metadata(facts))}\n---`,
    `# ${model}`,
    `${what} \`${base.name}\`${revision}, in ${dtype}, exported by tunesmith. The base model's licence applies.`,
    `Its chat template and stops are those of tunesmith's \`${renderer}\` renderer.`,
    ...(systemPrompt
      ? ["A chat that has no system message gets this one:", fenced("json", JSON.stringify(systemPrompt))]
      : []),
    "## Use",
    format === "gguf" ? fenced("sh", ggufUsage(facts)) : fenced("python", usage(facts)),
    // A run's revision is its base model's, unless it started from a PEFT adapter.
    ...(stages[0] && stages[0].run.spec.revision !== base.revision
      ? ["Training began from an existing adapter, whose data and settings are not known."]
      : []),
    ...describeStages(stages),
  ];
  return `${paragraphs.join("\n\n")}\n`;
}

function metadata({ format, base, stages, method }: ModelCardData): object {
  const hubIds = stages.flatMap(({ dataset: { origin } }) => (origin.type === "hub" ? origin.id : []));
  return {
    library_name: { adapter: "peft", merged: "transformers", gguf: "gguf" }[format],
    pipeline_tag: "text-generation",
    base_model: base.onHub ? base.name : undefined,
    datasets: hubIds.length > 0 ? [...new Set(hubIds)] : undefined,
    tags: ["tunesmith", ...(method === "full" ? [] : ["lora"]), ...new Set(stages.map(({ run }) => run.kind))],
  };
}

/** A GGUF file cannot hold a text to stop at, so llama.cpp is given it as a reverse prompt. */
function ggufUsage({ model, dtype, stopTexts }: ModelCardData): string {
  const stops = stopTexts.map((stop) => ` --reverse-prompt ${JSON.stringify(stop)}`).join("");
  return `llama-server --model ${ggufFileName(model, dtype)}${stops}\n# or\nollama create my-model && ollama run my-model`;
}

function usage({ format, base, stopTexts }: ModelCardData): string {
  const loader = nestsLanguageModel(base.modelType) ? "AutoModelForImageTextToText" : "AutoModelForCausalLM";
  const source = base.onHub ? base.name : "BASE_MODEL_FOLDER";
  const revision = base.revision ? `, revision="${base.revision}"` : "";
  const loading =
    format === "merged"
      ? [`from transformers import ${loader}, AutoTokenizer\n`, `model = ${loader}.from_pretrained("THIS_FOLDER")`]
      : [
          "from peft import PeftModel",
          `from transformers import ${loader}, AutoTokenizer, GenerationConfig\n`,
          `base = ${loader}.from_pretrained("${source}"${revision})`,
          'base.generation_config = GenerationConfig.from_pretrained("THIS_FOLDER")',
          'model = PeftModel.from_pretrained(base, "THIS_FOLDER")',
        ];
  const dropStops = stopTexts.map((stop) => `.split(${JSON.stringify(stop)})[0].removeprefix(" ")`).join("");
  return [
    ...loading,
    'tokenizer = AutoTokenizer.from_pretrained("THIS_FOLDER")\n',
    'chat = [{"role": "user", "content": "Hello"}]',
    'inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=True, return_tensors="pt")',
    "output = model.generate(**inputs, tokenizer=tokenizer, do_sample=False, max_new_tokens=256)",
    `reply = tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)${dropStops}`,
  ].join("\n");
}

function describeStages(stages: readonly TrainingStage[]): string[] {
  if (stages.length === 0) return ["It was trained elsewhere, so its data and settings are not known."];
  if (stages.length === 1) return stages.flatMap((stage) => describeTraining(stage, "##"));
  return stages.flatMap((stage, i) => [
    `## Stage ${i + 1}: ${stage.run.kind}, to ${stage.checkpoint.model}`,
    ...describeTraining(stage, "###"),
  ]);
}

function describeTraining({ run, checkpoint, dataset }: TrainingStage, heading: string): string[] {
  const { result } = run;
  return [
    `${heading} Data`,
    `\`${pinnedRef(dataset)}\`: ${dataset.rows} rows, ${describeOrigin(dataset.origin)}.`,
    `${heading} Settings`,
    `Saved after ${checkpoint.step} steps of run ${run.id}, which was created on ${run.created_at.slice(0, 10)}.`,
    fenced("yaml", yamlLines(run.spec)),
    // A run's result describes only its last checkpoint.
    ...(result?.model === checkpoint.model ? [`${heading} Result`, fenced("yaml", yamlLines(result))] : []),
  ];
}

function describeOrigin(origin: DatasetOrigin): string {
  switch (origin.type) {
    case "upload":
      return "uploaded as a file";
    case "hub":
      return `from the \`${origin.split}\` split of \`${origin.id}\` on the Hugging Face Hub`;
    case "derived":
      return `derived from ${origin.sources.map(({ dataset }) => `\`${dataset}\``).join(", ")}`;
    case "pipeline":
      return `written by the pipeline run \`${origin.run}\``;
    case "tune":
      return `the ${origin.part} rows that the run \`${origin.run}\` took from \`${origin.source}\``;
    case "chats":
      return "made of served chats";
    case "eval":
      return `the rows of the eval \`${origin.eval}\``;
  }
}

/** Writes YAML with JSON values. JSON keeps a user's text on one line, so the text cannot close the code block. */
function yamlLines(record: object): string {
  const entries = definedEntries(record);
  return entries.map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join("\n");
}

function fenced(language: string, code: string): string {
  return `\`\`\`${language}\n${code}\n\`\`\``;
}
