import { appendFile, mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { isFinished } from "../../domain/runs/kind-names.ts";
import type { Run, StepMetrics } from "../../domain/runs/run.ts";
import { scalarsOf } from "../../domain/runs/scalars.ts";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import type { TrackedRun, Tracker } from "../../ports/tracker.ts";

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

// Field numbers, from TensorBoard's event.proto and summary.proto.
const EVENT = { wallTime: 1, step: 2, fileVersion: 3, summary: 5, sessionLog: 7 };
const SUMMARY = { value: 1 };
const VALUE = { tag: 1, simpleValue: 2 };
const SESSION_LOG = { status: 1 };
const START = 1;

function eventAt(step: number, field: number): BinaryWriter {
  const writer = new BinaryWriter();
  writer.tag(EVENT.wallTime, WireType.Bit64).double(Date.now() / 1000);
  writer.tag(EVENT.step, WireType.Varint).int64(step);
  return writer.tag(field, WireType.LengthDelimited);
}

function versionEvent(): Uint8Array {
  return eventAt(0, EVENT.fileVersion).string("brain.Event:2").finish();
}

/** An event that tells TensorBoard to drop what it has read for `step` and all later steps. */
function startEvent(step: number): Uint8Array {
  return eventAt(step, EVENT.sessionLog).fork().tag(SESSION_LOG.status, WireType.Varint).int32(START).join().finish();
}

function scalarsEvent(metrics: StepMetrics): Uint8Array {
  const writer = eventAt(metrics.step, EVENT.summary).fork();
  for (const [name, value] of scalarsOf(metrics)) {
    writer.tag(SUMMARY.value, WireType.LengthDelimited).fork();
    writer.tag(VALUE.tag, WireType.LengthDelimited).string(name);
    // The protobuf writer refuses a number beyond the range of a float, but accepts the infinity that it rounds to.
    writer.tag(VALUE.simpleValue, WireType.Bit32).float(Math.fround(value)).join();
  }
  return writer.join().finish();
}

/** The next step that TensorBoard needs after reading this event. Undefined for an event that does not change that. */
export function stepAfter(event: Uint8Array): number | undefined {
  let step = 0;
  for (const reader = new BinaryReader(event); reader.pos < reader.len; ) {
    const [field, type] = reader.tag();
    if (field === EVENT.sessionLog) return step;
    if (field === EVENT.summary) return step + 1;
    if (field === EVENT.step) step = Number(reader.int64());
    else reader.skip(type);
  }
  return undefined;
}

// Event files use the TFRecord format. A record is its length in 8 bytes, a checksum of the length, the data, and a
// checksum of the data. All numbers are little-endian.
const LENGTH_BYTES = 8;
const CRC_BYTES = 4;
const HEADER_BYTES = LENGTH_BYTES + CRC_BYTES;

/** The polynomial of CRC-32C, which differs from the CRC-32 in zlib. */
const CASTAGNOLI = 0x82f63b78;
const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >>> 1) ^ CASTAGNOLI : crc >>> 1;
  return crc;
});
const MASK_DELTA = 0xa282ead8;

function maskedCrc(bytes: Uint8Array): number {
  const crc = ~bytes.reduce((sum, byte) => (CRC_TABLE[(sum ^ byte) & 0xff] ?? 0) ^ (sum >>> 8), ~0);
  return (((crc >>> 15) | (crc << 17)) + MASK_DELTA) >>> 0;
}

export function encodeRecord(data: Uint8Array): Buffer {
  const record = Buffer.alloc(HEADER_BYTES + data.length + CRC_BYTES);
  record.writeUInt32LE(data.length);
  record.writeUInt32LE(maskedCrc(record.subarray(0, LENGTH_BYTES)), LENGTH_BYTES);
  record.set(data, HEADER_BYTES);
  record.writeUInt32LE(maskedCrc(data), HEADER_BYTES + data.length);
  return record;
}

/** Yields the data of each record, and stops at the first record that a crash left incomplete. */
export function* decodeRecords(file: Buffer): Generator<Uint8Array> {
  for (let start = 0; start + HEADER_BYTES <= file.length; ) {
    const end = start + HEADER_BYTES + file.readUInt32LE(start);
    const data = file.subarray(start + HEADER_BYTES, end);
    if (end + CRC_BYTES > file.length || file.readUInt32LE(end) !== maskedCrc(data)) return;
    yield data;
    start = end + CRC_BYTES;
  }
}
