import { posix } from "node:path";
import { parseSource } from "../../../domain/analysis/inputs.ts";
import { type Dataset, pinnedRef } from "../../../domain/data/datasets/dataset.ts";
import { needsOfDataset, needsOfRun } from "../../../domain/operations/storage/needs.ts";
import { collect, paged } from "../../../domain/page.ts";
import { runOfCheckpoint } from "../../../domain/runs/checkpoint.ts";
import type { Run } from "../../../domain/runs/run.ts";
import { type UsedRun, useBy } from "../../../domain/runs/uses.ts";
import type { Holdings } from "../../../ports/custodian.ts";
import { type Config, onlyChats } from "../../config/config.ts";

/** What would point at nothing without this run, each as a clause such as "run v001 evaluates it". */
export async function* usersOfRun(run: Run, holdings: Holdings, config: Config): AsyncGenerator<string> {
  const used = { id: run.id, adapters: await ownAdapters(run, holdings) };
  const folders = new Set(Array.from(used.adapters, (path) => posix.dirname(path)));
  for await (const other of holdings.runsMentioning([run.id, ...folders])) {
    const use = other.run.id !== run.id && useBy(other.run, other.models, used);
    if (use) yield `run ${other.run.id} ${use}`;
  }
  yield* usersInConfig(used, config);
  for await (const { id, cells } of paged((page) => holdings.boards.list(page))) {
    if (cells.some((cell) => cell.run === run.id)) yield `leaderboard ${id} shows it`;
  }
  for await (const dataset of paged((page) => holdings.datasets.list(page))) {
    if (needsOfDataset(dataset.origin).runs.includes(run.id))
      yield `it is the provenance of dataset ${pinnedRef(dataset)}`;
  }
}

/** The same for versions of one name, which go together. The pipeline that wrote one has no need of it. */
export async function* usersOfVersions(versions: readonly Dataset[], holdings: Holdings): AsyncGenerator<string> {
  const refs = new Set(versions.map(pinnedRef));
  const among = (needed: readonly string[]): string | undefined => {
    const ref = needed.find((each) => refs.has(each));
    return ref && refs.size === 1 ? "it" : ref;
  };
  for await (const { run, models } of holdings.runsMentioning([...new Set(versions.map(({ name }) => `${name}@`))])) {
    const read = among(needsOfRun(run.spec, models).datasets);
    if (read) yield `run ${run.id} reads ${read}`;
  }
  for await (const dataset of paged((page) => holdings.datasets.list(page))) {
    const source = among(needsOfDataset(dataset.origin).datasets);
    if (source && !refs.has(pinnedRef(dataset))) yield `dataset ${pinnedRef(dataset)} is derived from ${source}`;
  }
}

function* usersInConfig({ id, adapters }: UsedRun, config: Config): Generator<string> {
  for (const [name, { provider, model, model_path, steering }] of Object.entries(config.models)) {
    if (onlyChats(config, provider)) continue;
    const isItsCheckpoint = runOfCheckpoint(model) === id || (model_path !== undefined && adapters.has(model_path));
    if (isItsCheckpoint || parseSource(steering?.direction).run === id) yield `models.${name} in the config names it`;
  }
}

/** A run also lists checkpoints of the run that it extends, whose files are not its own. */
async function ownAdapters({ id, spec }: Run, { runs }: Holdings): Promise<Set<string>> {
  const pathsOf = async (run: string): Promise<string[]> =>
    (await collect(paged((page) => runs.checkpoints(run, page)))).map((each) => each.sampler_path);
  const inherited = typeof spec.extends === "string" ? await pathsOf(spec.extends) : [];
  return new Set((await pathsOf(id)).filter((path) => !inherited.includes(path)));
}
