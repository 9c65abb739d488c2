import { createHash } from "node:crypto";
import { inject, injectable } from "inversify";
import { hasCode, TunesmithError } from "../../domain/errors.ts";
import { needsOfRun } from "../../domain/operations/storage/needs.ts";
import type { Page, PageRequest } from "../../domain/page.ts";
import type { Checkpoint } from "../../domain/runs/checkpoint.ts";
import { type Annotation, isFinished, type Run, type Sample, type StepMetrics } from "../../domain/runs/run.ts";
import { type ParsedSpec, parseSpec } from "../../domain/runs/spec-schemas.ts";
import type { JobQueue } from "../../ports/job-queue.ts";
import type { NewRun, RunFilter, RunStore } from "../../ports/run-store.ts";
import type { Config } from "../config/config.ts";
import { ChatModels } from "../models/chat-models.ts";
import { TOKENS } from "../tokens.ts";
import { RunKinds } from "./kinds.ts";
import { saveBeforeCancel } from "./save-before-cancel.ts";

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

  /** Checks and pins a spec, and makes no run. */
  async check(input: unknown): Promise<NewRun> {
    return this.prepare(parseSpec(input));
  }

  /** All of them, or none if the queue has no room for all. */
  async start(checked: readonly NewRun[], maxQueued = this.config.runs.max_queued): Promise<Run[]> {
    const runs = await this.store.withinQueueLimit(maxQueued, async (store) => {
      const made = [];
      for (const each of checked) made.push(await store.create({ ...each, needs: needsOfRun(each.spec, each.models) }));
      return made;
    });
    for (const { id } of runs) await this.queue.add(id).catch(unlessAway);
    return runs;
  }

  /**
   * Makes the key's run if there is none, and otherwise sees that it is queued unless it has finished. It is part of
   * a run that was let in already, so a full queue does not refuse it.
   */
  async ensure(input: unknown, key: string): Promise<void> {
    const earlier = (await this.store.findByRequest(key))?.run;
    if (!earlier) await this.submit(input, key, Number.POSITIVE_INFINITY);
    else if (!isFinished(earlier.status)) await this.queue.add(earlier.id);
  }

  async get(id: string): Promise<Run> {
    const run = await this.store.find(id);
    if (run) return run;
    throw new TunesmithError("not_found", `There is no run "${id}". GET /v1/runs lists them.`);
  }

  list(filter: RunFilter, page: PageRequest): Promise<Page<Run>> {
    return this.store.list(filter, page);
  }

  async annotate(id: string, annotation: Annotation): Promise<Run> {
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
    await saveBeforeCancel(id, { store, queue }, this.config.runs.cancel_seconds).catch(unlessAway);
    await this.store.cancel(id);
    await this.queue.cancel(id).catch(unlessAway);
    const run = await this.get(id);
    if (run.status === "cancelled") return run;
    throw new TunesmithError("conflict", `Run ${id} has already ${run.status}, so there is nothing to cancel.`);
  }

  async resume(id: string): Promise<Run> {
    const [run] = await this.resumeAll([await this.get(id)]);
    if (run) return run;
    throw new TunesmithError("conflict", `Run ${id} has succeeded. To do it again, submit its spec as a new run.`);
  }

  /** Resumes and returns all that have work left, or none if the queue has no room for all. */
  async resumeAll(runs: readonly Run[]): Promise<Run[]> {
    for (const { id } of runs) {
      for (const [name, model] of Object.entries(await this.store.models(id))) this.chats.checkServer(name, model);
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
    for (const { id } of resumed) await this.queue.add(id).catch(unlessAway);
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

/** The store has the last word: a run with no job gets one later, and a cancelled run stops at its next write. */
function unlessAway(error: unknown): void {
  if (!hasCode(error, "storage_unavailable")) throw error;
}
