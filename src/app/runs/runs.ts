import { createHash } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { inject, injectable } from "inversify";
import { hasCode, TunesmithError } from "../../domain/errors.ts";
import { dependenciesOfRun } from "../../domain/operations/storage/dependencies.ts";
import { cursorFrom, listAll, type Page, type PageRequest } from "../../domain/page.ts";
import type { Checkpoint } from "../../domain/runs/checkpoint.ts";
import { refuseIfChild } from "../../domain/runs/child-runs.ts";
import { isFinished } from "../../domain/runs/kind-names.ts";
import type { Run, RunAnnotation, Sample, StepMetrics } from "../../domain/runs/run.ts";
import { type ParsedSpec, parseSpec } from "../../domain/runs/spec-schemas.ts";
import type { JobQueue } from "../../ports/job-queue.ts";
import type { AttemptId, NewRun, RunFilter, RunStore } from "../../ports/run-store.ts";
import type { Config } from "../config/config.ts";
import { ChatModels } from "../models/chat-models.ts";
import { TOKENS } from "../tokens.ts";
import { RunKinds } from "./kinds.ts";

@injectable()
export class Runs {
  constructor(
    @inject(TOKENS.runStore) private readonly store: RunStore,
    @inject(TOKENS.queue) private readonly queue: JobQueue,
    @inject(RunKinds) private readonly kinds: RunKinds,
    @inject(ChatModels) private readonly chats: ChatModels,
    @inject(TOKENS.config) private readonly config: Config,
  ) {}

  /** Checks a spec and queues its run. A request repeated with the same key gets the same run. */
  async submit(input: unknown, idempotencyKey?: string, maxQueued = this.config.runs.max_queued): Promise<Run> {
    const spec = parseSpec(input);
    const digest = createHash("sha256").update(JSON.stringify(spec)).digest("hex");
    const request = idempotencyKey === undefined ? undefined : { key: idempotencyKey, digest };
    const earlier = await this.madeBy(request);
    if (earlier) return earlier;

    const checked = await this.prepare(spec);
    try {
      const [run] = await this.start([{ ...checked, request }], maxQueued);
      return run as Run;
    } catch (error) {
      const twin = hasCode(error, "conflict") && (await this.madeBy(request));
      if (twin) return twin;
      throw error;
    }
  }

  /** Checks a spec and pins its versions, without making a run. */
  async check(input: unknown): Promise<NewRun> {
    return this.prepare(parseSpec(input));
  }

  /** Stores and queues all the runs, or none of them if the queue has no room for all. */
  async start(checked: readonly NewRun[], maxQueued = this.config.runs.max_queued): Promise<Run[]> {
    const runs = await this.store.withinQueueLimit(maxQueued, async (store) => {
      const made = [];
      for (const each of checked)
        made.push(await store.create({ ...each, needs: dependenciesOfRun(each.spec, each.models) }));
      return made;
    });
    for (const { id } of runs) await this.queue.add(id).catch(ignoreIfUnavailable);
    return runs;
  }

  /**
   * Starts the run with this idempotency key, or queues it again if it exists and is unfinished. A full queue does not
   * refuse it, because it belongs to a run that was accepted already.
   */
  async ensure(input: unknown, key: string): Promise<void> {
    const earlier = (await this.store.findByRequest(key))?.run;
    if (!earlier) await this.submit(input, key, Number.POSITIVE_INFINITY);
    else if (!isFinished(earlier.status)) await this.queue.add(earlier.id);
  }

  /** Returns the parent's child with this key. If there is none, it checks the spec and stores one, without a job. */
  async ensureChild(parent: AttemptId, input: unknown, key: string): Promise<Run> {
    const earlier = await this.store.findChild(parent.run, key);
    if (earlier) return earlier;
    const checked = await this.check(input);
    const needs = dependenciesOfRun(checked.spec, checked.models);
    return this.store.create({ ...checked, needs, childOf: { parent, key } });
  }

  async get(id: string): Promise<Run> {
    const run = await this.store.find(id);
    if (run) return run;
    throw new TunesmithError("not_found", `There is no run "${id}". GET /v1/runs lists them.`);
  }

  list(filter: RunFilter, page: PageRequest): Promise<Page<Run>> {
    return this.store.list(filter, page);
  }

  async annotate(id: string, annotation: RunAnnotation): Promise<Run> {
    await this.store.annotate(id, annotation);
    return this.get(id);
  }

  async metrics(id: string, page: PageRequest): Promise<Page<StepMetrics>> {
    await this.get(id);
    return this.store.metrics(id, page);
  }

  async samples(id: string, page: PageRequest): Promise<Page<Sample>> {
    await this.get(id);
    return this.store.samples(id, page);
  }

  async checkpoints(id: string, page: PageRequest): Promise<Page<Checkpoint>> {
    await this.get(id);
    return this.store.checkpoints(id, page);
  }

  async cancel(id: string): Promise<Run> {
    const { store, queue } = this;
    refuseIfChild(await this.get(id), "cancel");
    await saveBeforeCancel(id, { store, queue }, this.config.runs.cancel_seconds).catch(ignoreIfUnavailable);
    await this.store.cancel(id);
    await this.queue.cancel(id).catch(ignoreIfUnavailable);
    const run = await this.get(id);
    if (run.status === "cancelled") return run;
    throw new TunesmithError("conflict", `Run ${id} has already ${run.status}, so there is nothing to cancel.`);
  }

  async resume(id: string): Promise<Run> {
    const [run] = await this.resumeAll([await this.get(id)]);
    if (run) return run;
    throw new TunesmithError("conflict", `Run ${id} has succeeded. To do it again, submit its spec as a new run.`);
  }

  /**
   * Resumes and returns those of the runs that have work left. If the queue has no room for all of them, it resumes
   * none.
   */
  async resumeAll(runs: readonly Run[]): Promise<Run[]> {
    for (const run of runs) {
      refuseIfChild(run, "resume");
      const children = await listAll((page) => this.store.list({ parent: run.id }, page));
      for (const { id } of [run, ...children.filter(({ status }) => status !== "succeeded")]) {
        for (const [name, model] of Object.entries(await this.store.models(id))) this.chats.checkServer(name, model);
      }
    }
    await this.store.withinQueueLimit(this.config.runs.max_queued, async (store) => {
      for (const { id, spec, result } of runs) {
        await store.requeue(id, {
          evenIfSucceeded: result !== null && this.kinds.named(spec.kind).isIncomplete?.(result),
        });
      }
    });
    const current = await Promise.all(runs.map(({ id }) => this.get(id)));
    const resumed = current.filter(({ status }) => status !== "succeeded");
    for (const { id } of resumed) await this.queue.add(id).catch(ignoreIfUnavailable);
    return resumed;
  }

  private async prepare(spec: ParsedSpec): Promise<NewRun> {
    const kind = this.kinds.named(spec.kind);
    return { ...(await kind.prepare(spec, (other) => this.check(other))), idPrefix: kind.idPrefix };
  }

  private async madeBy(request: NewRun["request"]): Promise<Run | undefined> {
    const earlier = request && (await this.store.findByRequest(request.key));
    if (!earlier || earlier.digest === request?.digest) return earlier?.run;
    throw new TunesmithError(
      "conflict",
      `This Idempotency-Key made run ${earlier.run.id} from a different spec. Use a new key for a new spec.`,
    );
  }
}

/**
 * Ignores an unavailable queue. The database is the source of truth: a run with no job gets one later, and a cancelled
 * run stops at its next write.
 */
function ignoreIfUnavailable(error: unknown): void {
  if (!hasCode(error, "storage_unavailable")) throw error;
}

const POLL_MS = 50;
const RECENT_STEPS = 20;
/** A cancel waits for two steps, since one may be under way with the next queued behind it. */
const STEPS_AWAITED = 2;
/** The time allowed for writing a checkpoint of full fine-tuning, which is gigabytes. */
const FULL_SAVE_SECONDS = 180;
/** A cancel must be answered before clients give up, which they do after five minutes. */
const LONGEST_WAIT_MS = 240_000;

/**
 * Asks a run that is training, or whose child is, to save and stop, and waits for that. A back end that takes
 * `spareSeconds` longer than its recent steps suggest is taken to be hung. Does not wait if the run has been asked
 * already.
 */
async function saveBeforeCancel(
  id: string,
  { store, queue }: { store: RunStore; queue: JobQueue },
  spareSeconds: number,
): Promise<void> {
  const run = await store.find(id);
  if (run?.status !== "running") return;
  const children = await listAll((page) => store.list({ parent: id, status: "running" }, page));
  const training = [run, ...children].filter(({ progress }) => progress.stage === "training");
  if (training.length === 0 || !(await queue.askToStop(id))) return;
  let stepSeconds = 0;
  for (const each of training) {
    const recent = { limit: 2 * RECENT_STEPS, cursor: cursorFrom(each.progress.done - RECENT_STEPS) };
    const { data: steps } = await store.metrics(each.id, recent);
    stepSeconds = Math.max(stepSeconds, ...steps.map((step) => step["time/total"] ?? 0));
  }
  const saveSeconds = training.some(({ spec }) => spec.method === "full") ? FULL_SAVE_SECONDS : 0;
  const seconds = STEPS_AWAITED * stepSeconds + saveSeconds + spareSeconds;
  const deadline = performance.now() + Math.min(1000 * seconds, LONGEST_WAIT_MS);
  while (performance.now() < deadline && (await store.find(id))?.status === "running") await pause(POLL_MS);
}
