import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { z } from "zod";
import { messageOf, TunesmithError } from "../../domain/errors.ts";
import type { ChatSettings, ModelProfile } from "../../domain/models/model-profile.ts";
import { type TokenizerChanges, withTokenizerChanges } from "../../domain/models/tokenizer-changes.ts";
import type { TokenizerLoader } from "../../ports/tokenizer-loader.ts";
import { compareTokenizers } from "./compare-tokenizers.ts";
import { JsonTokenizer } from "./json-tokenizer.ts";
import { kimiTokenizerJson } from "./tiktoken.ts";
import { type TokenizerJson, tokenizerJsonSchema } from "./tokenizer-json.ts";

const spellingSchema = z.union([z.string(), z.object({ content: z.string() }).transform(({ content }) => content)]);
const spellingsSchema = z.union([
  z.array(spellingSchema),
  z.record(z.string(), spellingSchema).transform(Object.values),
]);

const specialTokensSchema = z.object({
  bos_token: spellingSchema.nullish(),
  eos_token: spellingSchema.nullish(),
  unk_token: spellingSchema.nullish(),
  pad_token: spellingSchema.nullish(),
  additional_special_tokens: spellingsSchema.nullish(),
  extra_special_tokens: spellingsSchema.nullish(),
});

const tokenizerConfigSchema = specialTokensSchema.extend({
  tokenizer_class: z.string().nullish(),
  add_bos_token: z.boolean().nullish(),
  added_tokens_decoder: z
    .record(z.string(), z.object({ content: z.string(), special: z.boolean().default(false) }))
    .nullish(),
  chat_template: z.union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))]).nullish(),
});
type TokenizerConfig = z.infer<typeof tokenizerConfigSchema>;

const textConfigSchema = z.object({
  model_type: z.string().optional(),
  hidden_size: z.int().optional(),
  n_embd: z.int().optional(),
  max_position_embeddings: z.int().nullish(),
  n_positions: z.int().nullish(),
  bos_token_id: z.int().nullish(),
  eos_token_id: z.union([z.int(), z.array(z.int())]).nullish(),
});
/** A model that also reads images, such as Qwen3.5 or Gemma 3, describes its language model under `text_config`. */
const modelConfigSchema = textConfigSchema.extend({ text_config: textConfigSchema.nullish() });

export class FolderTokenizerLoader implements TokenizerLoader {
  async load(folder: string, replaced?: ChatSettings): Promise<ModelProfile> {
    return { ...(await this.read(folder, folder, replaced?.tokenizerChanges)), ...replaced };
  }

  loadAdapter(adapterFolder: string, baseFolder: string): Promise<ModelProfile> {
    return this.read(adapterFolder, baseFolder);
  }

  /** `own` is an adapter's folder, or else the same as `folder`. */
  private async read(own: string, folder: string, changes?: TokenizerChanges): Promise<ModelProfile> {
    const holderOf = (name: string): string => (existsSync(join(own, name)) ? own : folder);
    const settingsFolder = holderOf("tokenizer_config.json");
    const [config, generation, legacyTokens, settings] = await Promise.all([
      readJson(folder, "config.json", modelConfigSchema),
      readJson(holderOf("generation_config.json"), "generation_config.json", modelConfigSchema),
      readJson(settingsFolder, "special_tokens_map.json", specialTokensSchema),
      readJson(settingsFolder, "tokenizer_config.json", tokenizerConfigSchema),
    ]);
    const json = await readTokenizerJson(folder, config, settings);
    const saved = own === folder ? undefined : await readJson(own, "tokenizer.json", tokenizerJsonSchema);
    const tokenizerChanges = saved ? compareTokenizers(json, saved) : changes;
    const tokenizer = await buildTokenizer(withTokenizerChanges(json, tokenizerChanges), folder, config);
    const spell = (id: unknown): string | undefined => (typeof id === "number" ? tokenizer.spellingOf(id) : undefined);
    const idsOf = (spellings: readonly (string | null | undefined)[]): number[] =>
      spellings.flatMap((spelling) => (spelling ? (tokenizer.idOf(spelling) ?? []) : []));

    // GPT-2 gives its special tokens only as ids in config.json. An explicit null, such as Qwen's BOS, overrides an id.
    const { bos_token, eos_token, unk_token, pad_token, additional_special_tokens, extra_special_tokens } = {
      bos_token: spell(config?.bos_token_id),
      eos_token: spell(config?.eos_token_id),
      ...legacyTokens,
      ...settings,
    };
    const named = Object.entries({ bos_token, eos_token, unk_token, pad_token });
    const namedTokens = Object.fromEntries(named.filter((entry): entry is [string, string] => Boolean(entry[1])));
    const otherTokens = [...(additional_special_tokens ?? []), ...(extra_special_tokens ?? [])];
    const configuredEos = generation?.eos_token_id ?? config?.eos_token_id ?? config?.text_config?.eos_token_id;
    const eosIds = [idsOf([eos_token]), configuredEos ?? []].flat();

    return {
      tokenizer,
      namedTokens,
      bosId: idsOf([bos_token])[0],
      addsBos: settings?.add_bos_token === true || tokenizer.addsFirstToken,
      eosIds: [...new Set(eosIds)].filter((id) => spell(id) !== undefined),
      specialIds: new Set(idsOf([...Object.values(namedTokens), ...otherTokens])),
      chatTemplate: await readChatTemplate(own, settingsFolder === own ? settings?.chat_template : undefined),
      modelType: config?.model_type,
      hiddenSize: config?.text_config?.hidden_size ?? config?.hidden_size ?? config?.n_embd,
      tokenizerChanges,
    };
  }
}

async function readTokenizerJson(
  folder: string,
  config: z.infer<typeof modelConfigSchema> | undefined,
  settings: TokenizerConfig | undefined,
): Promise<TokenizerJson> {
  const json =
    (await readJson(folder, "tokenizer.json", tokenizerJsonSchema)) ??
    (await readTiktoken(folder, settings)) ??
    (config?.model_type === "gpt2" ? await readGpt2Vocabulary(folder) : undefined);
  if (!json) {
    throw new TunesmithError(
      "unsupported_model",
      `${folder} has no tokenizer.json. To make one, load the tokenizer in transformers and call save_pretrained.`,
    );
  }
  return json;
}

async function buildTokenizer(
  json: TokenizerJson,
  folder: string,
  config: z.infer<typeof modelConfigSchema> | undefined,
): Promise<JsonTokenizer> {
  // Parsing and building the tokenizer are both slow, so yield to other requests between the two.
  await nextTurn();
  const sizes = config?.text_config ?? config;
  try {
    return new JsonTokenizer(json, sizes?.max_position_embeddings ?? sizes?.n_positions ?? undefined);
  } catch (cause) {
    throw unreadable(join(folder, "tokenizer.json"), cause);
  }
}

/** Reads Kimi's tiktoken.model. The file lacks special tokens and split rules, so the config must identify Kimi. */
async function readTiktoken(folder: string, settings: TokenizerConfig | undefined): Promise<TokenizerJson | undefined> {
  const ranks = await readText(folder, "tiktoken.model");
  if (ranks === undefined) return undefined;
  if (settings?.tokenizer_class !== "TikTokenTokenizer" || !settings.added_tokens_decoder) {
    throw new TunesmithError(
      "unsupported_model",
      `${folder} has a tiktoken.model, which is read only as Kimi's. Put Kimi's tokenizer_config.json beside it, or add a tokenizer.json.`,
    );
  }
  try {
    return kimiTokenizerJson(ranks, settings.added_tokens_decoder);
  } catch (cause) {
    throw unreadable(join(folder, "tiktoken.model"), cause);
  }
}

/** Older GPT-2 folders hold only the vocabulary and the merges; the rest of that tokenizer is fixed. */
async function readGpt2Vocabulary(folder: string): Promise<TokenizerJson | undefined> {
  const vocab = await readJson(folder, "vocab.json", z.record(z.string(), z.int()));
  const merges = (await readText(folder, "merges.txt"))
    ?.split("\n")
    .filter((line) => line && !line.startsWith("#version"));
  const id = vocab?.["<|endoftext|>"];
  if (!merges || id === undefined) return undefined;
  return {
    model: { type: "BPE", vocab, merges },
    added_tokens: [{ id, content: "<|endoftext|>", special: true }],
    pre_tokenizer: { type: "ByteLevel", add_prefix_space: false },
    decoder: { type: "ByteLevel" },
  };
}

/** As in transformers, template files win over tokenizer_config.json. */
async function readChatTemplate(
  folder: string,
  configured: TokenizerConfig["chat_template"],
): Promise<ModelProfile["chatTemplate"]> {
  const listed = typeof configured === "string" ? [{ name: "default", template: configured }] : (configured ?? []);
  const named = (name: string): string | undefined => listed.find((entry) => entry.name === name)?.template;
  const file = await readText(folder, "chat_template.jinja");
  const source = file ?? named("default");
  const toolUse = file ? await readText(folder, "additional_chat_templates/tool_use.jinja") : named("tool_use");
  return source ? { default: source, toolUse } : undefined;
}

async function readJson<T>(folder: string, name: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const text = await readText(folder, name);
  try {
    return text === undefined ? undefined : schema.parse(JSON.parse(text));
  } catch (cause) {
    throw unreadable(join(folder, name), cause);
  }
}

/** Reads a text file, removing a byte-order mark and CRLFs, which would otherwise end up in every prompt. */
async function readText(folder: string, name: string): Promise<string | undefined> {
  try {
    return new TextDecoder().decode(await readFile(join(folder, name))).replace(/\r\n?/g, "\n");
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw unreadable(join(folder, name), cause);
  }
}

function unreadable(path: string, cause: unknown): TunesmithError {
  const reason = cause instanceof z.ZodError ? z.prettifyError(cause) : messageOf(cause);
  return new TunesmithError("unsupported_model", `${path} cannot be read: ${reason}. Repair it or fetch it again.`, {
    cause,
  });
}
