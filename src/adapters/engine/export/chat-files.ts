import { existsSync } from "node:fs";
import { join } from "node:path";
import { jsonFile, type ModelFile, wholeFile } from "../../../domain/models/export.ts";
import { withTokenizerChanges } from "../../../domain/models/tokenizer-changes.ts";
import type { ExportedChat } from "../../../domain/serving/export/exported-chat.ts";
import { type ConfigJson, readConfigFile } from "./config-file.ts";
import { copiedFiles } from "./copied-files.ts";

const GENERATION = "generation_config.json";
const TOKENIZER = "tokenizer.json";
const TOKENIZER_CONFIG = "tokenizer_config.json";
const SPECIAL_TOKENS = "special_tokens_map.json";
const TEMPLATE = "chat_template.jinja";
const TOOL_TEMPLATE = "additional_chat_templates/tool_use.jinja";

/** Only these files are copied, because a model's folder may also hold other weights, notes or keys. */
const COPIED = [TOKENIZER, "added_tokens.json", "tokenizer.model", "tiktoken.model", "vocab.json", "merges.txt"];

/** Returns the base model's tokenizer and generation files, updated with the checkpoint's chat settings. */
export function chatFiles(folder: string, chat: ExportedChat): ModelFile[] {
  const has = (name: string): boolean => existsSync(join(folder, name));
  const read = (name: string): ConfigJson => (has(name) ? readConfigFile(folder, name) : {});
  const { templates, tokenizer, tokenizerChanges, namedTokens } = chat;
  const written = [
    wholeFile(TEMPLATE, templates.default),
    jsonFile(GENERATION, generationConfig(read(GENERATION), chat)),
    jsonFile(TOKENIZER_CONFIG, tokenizerConfig(read(TOKENIZER_CONFIG), chat, has(TOKENIZER))),
  ];
  if (has(SPECIAL_TOKENS)) written.push(jsonFile(SPECIAL_TOKENS, { ...read(SPECIAL_TOKENS), ...namedTokens }));
  if (has(TOKENIZER) && (tokenizerChanges || tokenizer?.isolate || tokenizer?.remove)) {
    const json = withTokenizerChanges(read(TOKENIZER), tokenizerChanges);
    written.push(wholeFile(TOKENIZER, JSON.stringify(withRules(json, tokenizer ?? {}))));
  }
  if (templates.toolUse) written.push(wholeFile(TOOL_TEMPLATE, templates.toolUse));
  const copied = COPIED.filter((name) => !written.some((file) => file.name === name));
  return [...written, ...copiedFiles(folder, copied)];
}

/** Drops the repetition penalty, which changes even greedy replies and was not applied in any evaluation. */
function generationConfig(
  { repetition_penalty, _from_model_config, ...base }: ConfigJson,
  chat: ExportedChat,
): ConfigJson {
  return {
    ...base,
    ...(chat.stopTokens.length > 0 && { eos_token_id: chat.stopTokens }),
    stop_strings: chat.stopTexts.length > 0 ? chat.stopTexts : undefined,
  };
}

function tokenizerConfig({ name_or_path, ...base }: ConfigJson, chat: ExportedChat, hasJson: boolean): ConfigJson {
  const { default: template, toolUse } = chat.templates;
  const listed =
    toolUse && Object.entries({ default: template, tool_use: toolUse }).map(([name, template]) => ({ name, template }));
  return {
    ...base,
    ...chat.namedTokens,
    // Use the generic tokenizer class: a model-specific class reads only the vocabulary from tokenizer.json, and an
    // adapter folder has no config.json to choose a class from.
    ...(hasJson &&
      (chat.tokenizer || chat.tokenizerChanges || !base.tokenizer_class) && {
        tokenizer_class: "PreTrainedTokenizerFast",
      }),
    // Older programs read the chat template only from tokenizer_config.json.
    chat_template: listed || template,
  };
}

function withRules(json: ConfigJson, { isolate, remove }: NonNullable<ExportedChat["tokenizer"]>): ConfigJson {
  const sequence = (key: string, first: object, rest: unknown): object => ({
    type: "Sequence",
    [key]: [first, ...(rest ? [rest] : [])],
  });
  const split = { type: "Split", pattern: { Regex: isolate }, behavior: "Isolated", invert: false };
  const replace = { type: "Replace", pattern: { Regex: remove }, content: "" };
  return {
    ...json,
    ...(isolate && { pre_tokenizer: sequence("pretokenizers", split, json.pre_tokenizer) }),
    ...(remove && { normalizer: sequence("normalizers", replace, json.normalizer) }),
  };
}
