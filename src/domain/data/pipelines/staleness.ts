import { z } from "zod";
import type { PinnedEmbedder } from "../../models/embedding-model.ts";
import type { PinnedModels } from "../../models/pinned-model.ts";
import { type PinnedPrompt, promptRef } from "../../models/prompts.ts";
import type { ModelFingerprint, PipelineInputs } from "./pipeline-spec.ts";

const reasonSchema = z.object({
  kind: z.enum([
    "never_run",
    "partial",
    "spec",
    "module",
    "prompt",
    "document",
    "model",
    "dataset",
    "upstream",
    "collection",
    "error",
  ]),
  message: z.string(),
});
export type StaleReason = z.infer<typeof reasonSchema>;

const dependenciesSchema = z.object({
  files: z.array(z.string()).describe("Files and folders of the project"),
  models: z.array(z.string()).describe("Entries under `models` in the config"),
  dataset: z.string().nullable().describe("The source, as the pipeline names it"),
});
export type PipelineDependencies = z.infer<typeof dependenciesSchema>;

export const pipelineStatusSchema = z.object({
  name: z.string().nullable(),
  file: z.string().nullable().describe("Null for a spec that was submitted whole"),
  output: z.string().nullable().describe("The dataset that it writes. Null if its file cannot be read"),
  dataset: z.string().nullable().describe("The newest version of the output, which is the one that was checked"),
  run: z.string().nullable().describe("The run that made it"),
  state: z.enum(["fresh", "stale", "partial", "never_run"]),
  reasons: z.array(reasonSchema),
  remedies: z.array(z.string()).describe("What to do, in order"),
  depends_on: dependenciesSchema
    .nullable()
    .describe("Null unless this is a project's pipeline that could run as it is"),
});
export type PipelineStatus = z.infer<typeof pipelineStatusSchema>;

export function stateOf(reasons: readonly StaleReason[]): PipelineStatus["state"] {
  if (reasons.length === 0) return "fresh";
  if (reasons.some(({ kind }) => kind === "never_run")) return "never_run";
  return reasons.every(({ kind }) => kind === "partial") ? "partial" : "stale";
}

/** How the inputs that a run recorded differ from those that it would record now. */
export function changesBetween(then: PipelineInputs, now: PipelineInputs): StaleReason[] {
  const reasons: StaleReason[] = [];
  if (then.spec_hash !== now.spec_hash) reasons.push({ kind: "spec", message: "its source, steps or seed changed" });
  if (then.module_hash !== now.module_hash) reasons.push({ kind: "module", message: "its module's code changed" });
  // A source or a model that was added or removed is already reported as a change to the spec.
  if (then.dataset && now.dataset && then.dataset !== now.dataset) {
    reasons.push({ kind: "dataset", message: `its source was ${then.dataset}, and is now ${now.dataset}` });
  }
  for (const path of Object.keys({ ...then.documents, ...now.documents })) {
    const [old, current] = [then.documents[path], now.documents[path]];
    const change = old === undefined ? "added" : current === undefined ? "removed" : "edited";
    if (old !== current) reasons.push({ kind: "document", message: `${path} was ${change}` });
  }
  for (const [name, revision] of Object.entries(then.collections ?? {})) {
    if ((now.collections?.[name] ?? revision) === revision) continue;
    reasons.push({ kind: "collection", message: `the documents in the collection "${name}" changed` });
  }
  for (const [name, pinned] of Object.entries(then.embedders ?? {})) {
    const [old, current] = [resolvedEmbedder(pinned), resolvedEmbedder(now.embedders?.[name] ?? pinned)];
    if (old !== current) reasons.push({ kind: "model", message: `"${name}" was ${old}, and is now ${current}` });
  }
  for (const [name, current] of Object.entries(now.models)) {
    if (Object.hasOwn(then.models, name)) reasons.push(...modelChanges(name, then.models[name] ?? current, current));
  }
  return reasons;
}

function resolvedEmbedder({ provider, model, revision }: PinnedEmbedder): string {
  return `${provider}:${model}${revision ? `@${revision}` : ""}`;
}

function modelChanges(name: string, old: ModelFingerprint, now: ModelFingerprint): StaleReason[] {
  const reasons: StaleReason[] = [];
  if (old.resolved !== now.resolved) {
    reasons.push({ kind: "model", message: `"${name}" was ${old.resolved}, and is now ${now.resolved}` });
  }
  if (old.settings_hash !== now.settings_hash) {
    reasons.push({ kind: "model", message: `the sampling settings of "${name}" changed` });
  }
  // Prompts are compared by their text, because releasing the same text under a new version changes no reply.
  if (old.system_prompt_hash !== now.system_prompt_hash) {
    const versions = [...new Set([old.prompt_version, now.prompt_version])].filter(Boolean).join(" to ");
    reasons.push({ kind: "prompt", message: `the system prompt of "${name}" changed${versions && ` (${versions})`}` });
  }
  return reasons;
}

export interface OutdatedPrompt {
  readonly model: string;
  readonly prompt: PinnedPrompt;
  readonly message: string;
}

/**
 * Finds system prompts that include another version of one of the pipeline's source documents. The model would be asked
 * about the new text while its prompt holds the old text, and running the pipeline again cannot fix that.
 */
export function outdatedPrompts(models: PinnedModels, documents: PipelineInputs["documents"]): OutdatedPrompt[] {
  return Object.entries(models).flatMap(([model, { prompt }]) => {
    const held = Object.entries(prompt?.documents ?? {});
    const paths = held.flatMap(([path, hash]) => ((documents[path] ?? hash) === hash ? [] : path));
    if (!prompt || paths.length === 0) return [];
    const message = `"${model}" has the prompt ${promptRef(prompt)}, which holds another version of ${paths.join(", ")}`;
    return { model, prompt, message };
  });
}

/** Summarises the reasons for staleness in one line, however many there are. */
export function summarise(reasons: readonly StaleReason[], shown = 3): string {
  const messages = reasons.slice(0, shown).map(({ message }) => message);
  return [...messages, ...(reasons.length > shown ? [`and ${reasons.length - shown} more`] : [])].join("; ");
}

/** Orders pipelines so that each comes after the one that writes its source. Otherwise their order is kept. */
export function upstreamFirst<T extends { output: string | null; source: string | null }>(items: readonly T[]): T[] {
  const seen = new Set<T>();
  const visit = (item: T): T[] => {
    if (seen.has(item)) return [];
    seen.add(item);
    return [...items.filter(({ output }) => output !== null && output === item.source).flatMap(visit), item];
  };
  return items.flatMap(visit);
}
