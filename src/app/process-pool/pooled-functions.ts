import { LRUCache } from "lru-cache";
import { renderTrainingRow } from "../../domain/analysis/diff/texts.ts";
import { tokenizeCase } from "../../domain/analysis/tokenize-case.ts";
import { getOrCreate } from "../../domain/collections.ts";
import { measureChats } from "../../domain/data/datasets/dataset-checker.ts";
import { previewRow, trainingData } from "../../domain/data/datasets/examples.ts";
import type { ModelChatFormat } from "../../domain/models/model-format.ts";
import type { ChatSettings, ModelProfile } from "../../domain/models/model-profile.ts";
import { renderTemplate } from "../../domain/models/prompt-template.ts";
import { renderChat } from "../../domain/models/renderers/preview.ts";
import { createRenderer } from "../../domain/models/renderers/renderers.ts";
import { renderPrompt, renderReply } from "../../domain/models/renderers/rendering.ts";
import { formatWarnings } from "../../domain/models/renderers/warnings.ts";
import { gradeJson, gradeToolCalls } from "../../domain/scoring/scorers/json.ts";
import { gradeMath } from "../../domain/scoring/scorers/math.ts";
import { gradePattern } from "../../domain/scoring/scorers/output-format.ts";
import { gradeBleu, gradeChrf, gradeRougeL } from "../../domain/scoring/scorers/text-overlap.ts";
import { ggufVocabulary } from "../../domain/serving/export/gguf/vocabulary.ts";
import { readPreamble } from "../../domain/serving/export/template-preamble.ts";
import { tokenizePrompts } from "../../domain/serving/text-prompt.ts";
import { renderPair } from "../../domain/training/pair-data.ts";
import { tokenizePieces } from "../../domain/training/text/document-tokens.ts";
import { planSplit } from "../../domain/tuning/plan-split.ts";
import type { PoolCall } from "../../ports/process-pool.ts";
import type { TokenizerLoader } from "../../ports/tokenizer-loader.ts";
import { checkJson, compileSchema } from "./json-schema.ts";
import { runWithTimeout } from "./run-with-timeout.ts";

type AnyFunction = (...args: never) => unknown;

/** The pooled functions that take a `ModelChatFormat` first. Callers send a `ChatFormatSource` in its place. */
const RENDERING = {
  formatWarnings,
  measureChats,
  previewRow,
  renderChat,
  renderPair,
  renderPrompt,
  renderReply,
  renderTrainingRow,
  tokenizeCase,
  tokenizePieces,
  tokenizePrompts,
  trainingData,
};

/** Every function that the process pool can run. Arguments and results must be plain data. */
const FUNCTIONS: Readonly<Record<string, AnyFunction>> = {
  checkJson,
  compileSchema,
  ggufVocabulary,
  gradeBleu,
  gradeChrf,
  gradeJson,
  gradeMath,
  gradePattern,
  gradeRougeL,
  gradeToolCalls,
  planSplit,
  renderTemplate,
  ...RENDERING,
};
const NAMES = new Map(Object.entries(FUNCTIONS).map(([name, work]) => [work, name]));

/** The information that a pool process needs to load the same chat format as the service. */
export interface ChatFormatSource extends Pick<ModelChatFormat, "source" | "rendererName" | "systemPrompt"> {
  readonly folder: string;
  /** A new id for each time that the service reads the folder, because the files may have been edited. */
  readonly loadId: string;
  readonly promptDate: string | undefined;
  readonly chatSettings?: ChatSettings;
}

export function pooledFunctionName(work: AnyFunction): string {
  const name = NAMES.get(work);
  if (name === undefined) throw new Error(`${work.name} is not listed in pooled-functions.ts.`);
  return name;
}

/** Creates the function that handles calls inside a pool process. */
export function callRunner(tokenizers: TokenizerLoader): (call: PoolCall) => Promise<{ result: unknown } | undefined> {
  // The caches are small because a tokenizer can take hundreds of megabytes. Distillation needs two at once.
  const profiles = new LRUCache<string, ModelProfile>({ max: 2 });
  const formats = new LRUCache<string, ModelChatFormat>({ max: 2 });

  async function formatAt(address: ChatFormatSource): Promise<ModelChatFormat> {
    const { folder, loadId, promptDate, chatSettings, ...names } = address;
    const profile = profiles.get(loadId) ?? readPreamble(await tokenizers.load(folder, chatSettings)).profile;
    profiles.set(loadId, profile);
    return getOrCreate(formats, JSON.stringify(address), () => ({
      ...names,
      profile,
      renderer: createRenderer(names.rendererName, profile, promptDate),
    }));
  }

  return async ({ name, args: [first, ...rest], timeoutMs }) => {
    const work = FUNCTIONS[name] as (...args: unknown[]) => unknown;
    const subject = name in RENDERING ? await formatAt(first as ChatFormatSource) : first;
    return runWithTimeout(timeoutMs, () => ({ result: work(subject, ...rest) }));
  };
}
