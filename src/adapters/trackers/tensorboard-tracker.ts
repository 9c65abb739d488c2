import { appendFile, mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { isFinished } from "../../domain/runs/kind-names.ts";
import type { Run } from "../../domain/runs/run.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { TrackedRun, Tracker } from "../../ports/tracker.ts";
import {
  decodeRecords,
  encodeRecord,
  scalarsEvent,
  startEvent,
  stepAfter,
  versionEvent,
} from "./tensorboard-events.ts";

const PREFIX = "events.out.tfevents.";

/**
 * Writes TensorBoard event files in `runs/ID`. Each `open` starts a new file, because a running TensorBoard cannot
 * follow a file that shrinks.
 */
export class TensorboardTracker implements Tracker {
  /** A bucket cannot be appended to, so events are written under `root` and uploaded when the run ends. */
  constructor(
    private readonly root: string,
    private readonly bucket?: ArtifactStore,
  ) {}

  async open({ id }: Run, step: number): Promise<TrackedRun> {
    const folder = join(this.root, "runs", id);
    await mkdir(folder, { recursive: true });
    const earlier = (await readdir(folder)).filter((name) => name.startsWith(PREFIX)).sort();
    let written = 0;
    for (const name of earlier) {
      for (const event of decodeRecords(await readFile(join(folder, name)))) written = stepAfter(event) ?? written;
    }

    // TensorBoard reads event files in the order of their names.
    const name = `${PREFIX}${Math.floor(Date.now() / 1000)}.tunesmith.${String(earlier.length).padStart(4, "0")}`;
    const append = (events: Uint8Array[]): Promise<void> =>
      appendFile(join(folder, name), Buffer.concat(events.map(encodeRecord)));
    const nextStep = Math.min(step, written);
    await append([versionEvent(), startEvent(nextStep)]);
    const files = [...earlier, name].map((each) => join(folder, each));
    return { nextStep, log: (steps) => append(steps.map(scalarsEvent)), end: (run) => this.upload(run, files) };
  }

  /**
   * Uploads the events of a finished run. The local files are removed even if the run is unfinished, so that the next
   * `open` asks for every step and any worker can upload a complete copy.
   */
  private async upload({ id, status }: Run, drafts: readonly string[]): Promise<void> {
    if (!this.bucket) return;
    if (isFinished(status)) {
      const contents = await Promise.all(drafts.map((path) => readFile(path)));
      const events = contents.flatMap((content) => [...decodeRecords(content)]);
      await this.bucket.write(`runs/${id}/${PREFIX}0.tunesmith`, Buffer.concat(events.map(encodeRecord)));
    }
    for (const path of drafts) await rm(path);
  }
}
