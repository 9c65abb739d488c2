/** The header of a GGUF file, version 3: metadata under keys, and then each tensor's shape, type and place. */

/** A plain number is a uint32. */
export type MetadataValue =
  | string
  | boolean
  | number
  | { readonly float: number }
  | { readonly strings: readonly string[] }
  | { readonly integers: readonly number[] }
  | { readonly floats: readonly number[] }
  | { readonly booleans: readonly boolean[] };

/** Keys whose value is undefined are left out of the file. */
export type Metadata = Readonly<Record<string, MetadataValue | undefined>>;

export interface EncodedMetadata {
  readonly count: number;
  readonly bytes: Uint8Array;
}

export interface TensorInfo {
  readonly name: string;
  /** The slowest-changing dimension comes first, as in safetensors. */
  readonly dims: readonly number[];
  /** The number of the tensor's type in ggml. */
  readonly type: number;
  readonly size: number;
}

const VERSION = 3;
const ALIGNMENT = 32;
const VALUE_TYPES = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 } as const;

export function encodeMetadata(metadata: Metadata): EncodedMetadata {
  const out = new ByteWriter();
  let count = 0;
  for (const [key, value] of Object.entries(metadata)) {
    if (value === undefined) continue;
    writeValue(out.string(key), value);
    count++;
  }
  return { count, bytes: out.bytes };
}

/** Returns the header in pieces. The tensors' data must follow in the same order, each with its `padding`. */
export function ggufHeader(metadata: readonly EncodedMetadata[], tensors: readonly TensorInfo[]): Uint8Array[] {
  const keys = metadata.reduce((sum, { count }) => sum + count, 0);
  const counts = new ByteWriter().uint32(VERSION).uint64(tensors.length).uint64(keys);
  const infos = new ByteWriter();
  let offset = 0;
  for (const { name, dims, type, size } of tensors) {
    infos.string(name).uint32(dims.length);
    for (const length of dims.toReversed()) infos.uint64(length);
    infos.uint32(type).uint64(offset);
    offset += size + padding(size).length;
  }
  const pieces = [UTF8.encode("GGUF"), counts.bytes, ...metadata.map(({ bytes }) => bytes), infos.bytes];
  return [...pieces, padding(pieces.reduce((sum, { length }) => sum + length, 0))];
}

/** The zeros that follow `size` bytes, so that whatever comes next is aligned. */
export function padding(size: number): Uint8Array {
  return new Uint8Array((ALIGNMENT - (size % ALIGNMENT)) % ALIGNMENT);
}

function writeValue(out: ByteWriter, value: MetadataValue): void {
  function array<Item>(type: keyof typeof VALUE_TYPES, items: readonly Item[], write: (item: Item) => unknown): void {
    out.uint32(VALUE_TYPES.array).uint32(VALUE_TYPES[type]).uint64(items.length);
    for (const item of items) write(item);
  }

  if (typeof value === "string") out.uint32(VALUE_TYPES.string).string(value);
  else if (typeof value === "boolean") out.uint32(VALUE_TYPES.bool).bool(value);
  else if (typeof value === "number") out.uint32(VALUE_TYPES.uint32).uint32(value);
  else if ("float" in value) out.uint32(VALUE_TYPES.float32).float32(value.float);
  else if ("strings" in value) array("string", value.strings, (item) => out.string(item));
  else if ("integers" in value) array("int32", value.integers, (item) => out.uint32(item));
  else if ("floats" in value) array("float32", value.floats, (item) => out.float32(item));
  else array("bool", value.booleans, (item) => out.bool(item));
}

const UTF8 = new TextEncoder();

/** Appends little-endian values to a buffer that grows. */
class ByteWriter {
  private buffer = new Uint8Array(1024);
  private view = new DataView(this.buffer.buffer);
  private length = 0;

  get bytes(): Uint8Array {
    return this.buffer.slice(0, this.length);
  }

  bool(value: boolean): this {
    return this.append(1, (at) => this.view.setUint8(at, Number(value)));
  }

  uint32(value: number): this {
    return this.append(4, (at) => this.view.setUint32(at, value, true));
  }

  uint64(value: number): this {
    return this.append(8, (at) => this.view.setBigUint64(at, BigInt(value), true));
  }

  float32(value: number): this {
    return this.append(4, (at) => this.view.setFloat32(at, value, true));
  }

  string(text: string): this {
    const bytes = UTF8.encode(text);
    return this.uint64(bytes.length).append(bytes.length, (at) => this.buffer.set(bytes, at));
  }

  private append(size: number, write: (at: number) => void): this {
    if (this.length + size > this.buffer.length) {
      const larger = new Uint8Array(2 * (this.length + size));
      larger.set(this.buffer);
      [this.buffer, this.view] = [larger, new DataView(larger.buffer)];
    }
    write(this.length);
    this.length += size;
    return this;
  }
}
