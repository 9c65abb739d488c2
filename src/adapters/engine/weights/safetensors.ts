import { closeSync, existsSync, openSync, readFileSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";
import type { TensorFiles } from "../../../ports/tensor-files.ts";
import { type FloatArray, sizeOf } from "../graph/tensor.ts";
import { FLOAT_BYTES, isFloatType, widenFloats } from "./float-types.ts";

export const SINGLE_FILE = "model.safetensors";
export const SHARD_INDEX = "model.safetensors.index.json";

export interface TensorLayout {
  readonly name: string;
  readonly dtype: string;
  readonly dims: readonly number[];
  /** The tensor's size in bytes. */
  readonly size: number;
}

const entrySchema = z.object({
  dtype: z.string(),
  shape: z.array(z.int().nonnegative()),
  data_offsets: z.tuple([z.int().nonnegative(), z.int().nonnegative()]),
});

const headerSchema = z.object({ __metadata__: z.record(z.string(), z.string()).nullish() }).catchall(entrySchema);

type PositionalReader = (target: Uint8Array, position: number) => void;

/** Reads a safetensors file one tensor at a time. The file is an 8-byte length, a JSON header, then the data. */
export class Safetensors {
  readonly metadata: Readonly<Record<string, string>>;
  private readonly entries: ReadonlyMap<string, z.infer<typeof entrySchema>>;
  private readonly dataStart: number;

  static ofFile(path: string): Safetensors {
    return new Safetensors(path, statSync(path).size, (target, position) => {
      const file = openSync(path, "r");
      try {
        // One read returns at most 2 GB.
        for (let done = 0, count = 1; done < target.length && count > 0; done += count) {
          count = readSync(file, target, done, Math.min(target.length - done, 2 ** 30), position + done);
        }
      } finally {
        closeSync(file);
      }
    });
  }

  static ofBytes(label: string, bytes: Uint8Array): Safetensors {
    return new Safetensors(label, bytes.length, (target, at) => target.set(bytes.subarray(at, at + target.length)));
  }

  private constructor(
    private readonly label: string,
    size: number,
    private readonly readAt: PositionalReader,
  ) {
    this.dataStart = 8 + Number(this.bytes(0, 8).readBigUInt64LE());
    if (this.dataStart > size) throw this.damaged("it does not start with a safetensors header");
    try {
      const { __metadata__, ...entries } = headerSchema.parse(JSON.parse(this.bytes(8, this.dataStart - 8).toString()));
      this.metadata = __metadata__ ?? {};
      this.entries = new Map(Object.entries(entries));
    } catch (error) {
      throw this.damaged(`its header is malformed (${messageOf(error)})`);
    }
    for (const { data_offsets } of this.entries.values()) {
      if (this.dataStart + data_offsets[1] > size) throw this.damaged("it is cut short");
    }
  }

  get names(): string[] {
    return [...this.entries.keys()];
  }

  layout(name: string): TensorLayout {
    const { dtype, shape, data_offsets } = this.entry(name);
    return { name, dtype, dims: shape, size: data_offsets[1] - data_offsets[0] };
  }

  /** Reads a tensor as float32, into `target` if given. Throws unless the tensor has the shape `dims`. */
  read(name: string, dims: readonly number[], target: Float32Array = new Float32Array(sizeOf(dims))): FloatArray {
    this.checkShape(name, dims);
    return { data: this.readPart(name, 0, target), dims };
  }

  /** Reads a tensor of a 16-bit type into `target` as it is stored. */
  readBits(name: string, dims: readonly number[], target: Uint16Array): void {
    this.checkShape(name, dims);
    const bytes = new Uint8Array(target.buffer, target.byteOffset, target.byteLength);
    this.readAt(bytes, this.dataStart + this.entry(name).data_offsets[0]);
  }

  /** Reads some rows of a matrix as float32. A row may repeat. */
  readRows(name: string, dims: readonly [number, number], rows: readonly number[]): FloatArray {
    this.checkShape(name, dims);
    const width = dims[1];
    const data = new Float32Array(rows.length * width);
    const known = new Map<number, Float32Array>();
    for (const [i, row] of rows.entries()) {
      const target = data.subarray(i * width, (i + 1) * width);
      if (known.has(row)) target.set(known.get(row)!);
      else known.set(row, this.readPart(name, row * width, target));
    }
    return { data, dims: [rows.length, width] };
  }

  /** Fills `target` with a tensor's values from index `start` on. */
  readPart(name: string, start: number, target: Float32Array): Float32Array {
    const { dtype, data_offsets } = this.entry(name);
    if (!isFloatType(dtype)) throw this.damaged(`${name} is ${dtype}, and only F32, F16 and BF16 are supported`);
    const position = this.dataStart + data_offsets[0] + start * FLOAT_BYTES[dtype];
    const bytes = new Uint8Array(target.buffer, target.byteOffset, target.byteLength);

    if (dtype === "F32") this.readAt(bytes, position);
    else {
      // The 16-bit values are read into the back half of `target` and widened in place, to avoid a second buffer.
      this.readAt(bytes.subarray(bytes.length / 2), position);
      const halves = new Uint16Array(target.buffer, target.byteOffset + bytes.length / 2, target.length);
      widenFloats(halves, dtype, target);
    }
    return target;
  }

  /** Yields a tensor's stored bytes unchanged, whatever its type. */
  *rawPieces(name: string, pieceBytes: number): Generator<Uint8Array> {
    const [start, end] = this.entry(name).data_offsets;
    for (let at = start; at < end; at += pieceBytes) {
      yield this.bytes(this.dataStart + at, Math.min(pieceBytes, end - at));
    }
  }

  private checkShape(name: string, dims: readonly number[]): void {
    const { shape } = this.entry(name);
    if (`${shape}` !== `${dims}`) throw this.damaged(`${name} has shape [${shape}] instead of [${dims}]`);
  }

  private entry(name: string): z.infer<typeof entrySchema> {
    const entry = this.entries.get(name);
    if (!entry) throw this.damaged(`it has no tensor ${name}`);
    return entry;
  }

  private bytes(position: number, length: number): Buffer {
    const bytes = Buffer.alloc(length);
    this.readAt(bytes, position);
    return bytes;
  }

  private damaged(reason: string): TunesmithError {
    return new TunesmithError("unsupported_model", `Cannot load ${this.label}: ${reason}.`);
  }
}

export function shardNames(folder: string): Iterable<string> {
  const index = join(folder, SHARD_INDEX);
  if (existsSync(join(folder, SINGLE_FILE)) || !existsSync(index)) return [SINGLE_FILE];
  return new Set(Object.values<string>(JSON.parse(readFileSync(index, "utf8")).weight_map));
}

export function writeSafetensors(
  tensors: Iterable<readonly [string, FloatArray]>,
  metadata: Record<string, string> = {},
): Uint8Array {
  const all = [...tensors];
  const layouts = all.map(([name, { data, dims }]) => ({ name, dtype: "F32", dims, size: data.byteLength }));
  const parts = all.map(([, { data }]) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
  return Buffer.concat([safetensorsHeader(layouts, metadata), ...parts]);
}

/** Returns the length prefix and JSON header of a safetensors file that holds these tensors in this order. */
export function safetensorsHeader(tensors: readonly TensorLayout[], metadata: Record<string, string> = {}): Uint8Array {
  const header: Record<string, unknown> = { __metadata__: { format: "pt", ...metadata } };
  let end = 0;
  for (const { name, dtype, dims, size } of tensors) {
    header[name] = { dtype, shape: dims, data_offsets: [end, end + size] };
    end += size;
  }
  const json = Buffer.from(JSON.stringify(header));
  // The header is padded with spaces, so that the floats are aligned for readers that memory-map the file.
  const head = Buffer.alloc(8 + Math.ceil(json.length / 8) * 8, " ");
  head.writeBigUInt64LE(BigInt(head.length - 8));
  json.copy(head, 8);
  return head;
}

export const safetensorsFiles: TensorFiles = {
  encode: (tensors) => writeSafetensors(Object.entries(tensors)),

  decode(bytes, label) {
    const file = Safetensors.ofBytes(label, bytes);
    return Object.fromEntries(file.names.map((name) => [name, file.read(name, file.layout(name).dims)]));
  },
};
