import { generationOf } from "../models/chat-defaults.ts";
import type { ModelFile } from "../models/export.ts";
import { jsonFile, wholeFile } from "../models/export.ts";
import { peftAdapterAt } from "../models/peft-adapter.ts";
import type { PinnedChatModel } from "../models/pinned-model.ts";
import { isChatOnly } from "../models/pinned-model.ts";
import { NEAREST_FORMAT } from "./nearest/nearest-index.ts";
import { PREDICTOR_FILES } from "./predictor-types.ts";
import { TAGGER_FORMAT } from "./tagger/tagger.ts";
import type { TunedSettings } from "./tuned-model.ts";

/** The README of an exported `nearest`, `tagger` or prompted model and, for a prompted one, its prompt. */
export function describeTunedModel(name: string, pinned: PinnedChatModel, tuned: TunedSettings): ModelFile[] {
  const { predictor, instruction, examples, constraint } = tuned;
  const stored = predictor ?? examples?.index;
  const embedders =
    stored?.embedders.map(({ model, revision }) => `- ${publicName(model)}${revision ? `, at ${revision}` : ""}`) ?? [];
  const sections = [
    `# ${name}`,
    predictor ? `A \`${predictor.type}\` predictor, fitted by tunesmith.` : PROMPT_FORMAT,
    stored &&
      `\`${PREDICTOR_FILES.config}\` holds the predictor's config, and \`${PREDICTOR_FILES.tensors}\` its tensors.`,
    stored && (stored.type === "tagger" ? TAGGER_FORMAT : NEAREST_FORMAT).trim(),
    embedders.length > 0 && `Its vectors come from:\n\n${embedders.join("\n")}`,
  ];
  const readme = wholeFile("README.md", `${sections.filter(Boolean).join("\n\n")}\n`);
  if (predictor) return [readme];
  const { source, revision } = isChatOnly(pinned)
    ? { source: pinned.model, revision: undefined }
    : (peftAdapterAt(pinned.samplerPath) ?? pinned.base);
  const prompt = {
    model: publicName(source),
    revision,
    system: [pinned.defaults?.system_prompt, instruction].filter(Boolean).join("\n\n"),
    examples: examples && { count: examples.count, max_characters: examples.maxCharacters },
    constraint,
    generation: generationOf(pinned.defaults),
  };
  return [readme, jsonFile("prompt.json", prompt)];
}

const PROMPT_FORMAT =
  "A prompt for a model that was not trained. `prompt.json` has the model, its system message, what its reply must " +
  "be and its sampling settings. Before the question, put the `count` most similar training rows that fit in " +
  "`max_characters` as earlier turns, with the most similar last. A `nearest` predictor finds them.";

/** A model's name without the path of its folder, which is of no use on another machine. */
function publicName(source: string): string {
  return /^([/\\]|\w:)/.test(source) ? (source.split(/[/\\]/).at(-1) ?? source) : source;
}
