import { encodeMessage, encodePacked, invalidRequest, type ProtoMessage } from "./protobuf.ts";

/** The protocol's DType enum. */
export const DTYPE = { float32: 1, int64: 2, int32: 3, bfloat16: 4 } as const;
type EncodableDtype = "float32" | "int64" | "int32";

// Arrays are sent little-endian, which is how typed arrays store them on every supported platform.
const READERS: Readonly<Record<number, { size: number; read(buffer: ArrayBuffer): number[] }>> = {
  [DTYPE.float32]: { size: 4, read: (buffer) => Array.from(new Float32Array(buffer)) },
  [DTYPE.int64]: { size: 8, read: (buffer) => Array.from(new BigInt64Array(buffer), Number) },
  [DTYPE.int32]: { size: 4, read: (buffer) => Array.from(new Int32Array(buffer)) },
  [DTYPE.bfloat16]: {
    size: 2,
    read: (buffer) =>
      Array.from(new Float32Array(Uint32Array.from(new Uint16Array(buffer), (top) => top << 16).buffer)),
  },
};

export function pack(values: readonly number[], type: EncodableDtype): Uint8Array {
  if (type === "int64") return new Uint8Array(BigInt64Array.from(values, BigInt).buffer);
  return new Uint8Array((type === "int32" ? Int32Array.from(values) : Float32Array.from(values)).buffer);
}

export function unpack(bytes: Uint8Array, dtype: number): number[] {
  const reader = READERS[dtype];
  if (!reader) throw invalidRequest(`A tensor has the unknown dtype ${dtype}.`);
  if (bytes.length % reader.size !== 0)
    throw invalidRequest(`${bytes.length} bytes are not a whole number of elements.`);
  // The bytes are copied, because a typed array must be aligned and a protobuf field may start at any offset.
  return reader.read(new Uint8Array(bytes).buffer);
}

export function encodeVector(values: readonly number[], type: EncodableDtype): Uint8Array {
  return encodeMessage({ 1: pack(values, type), 3: DTYPE[type], 4: encodePacked([values.length]) });
}

/** Reads a Tensor message that has one value for each token position. */
export function decodeVector(tensor: ProtoMessage, where: string): number[] {
  const shape = tensor.integers(4);
  if (tensor.has(2) || shape.length > 1) {
    throw invalidRequest(
      `${where} has the shape [${shape.join(", ")}]. Send one value a token: soft labels are not supported.`,
    );
  }
  return unpack(tensor.bytes(1), tensor.number(3));
}

/** Encodes a BatchedTensor message: the rows concatenated, and the byte offset at which each starts. */
export function encodeRows(rows: readonly (readonly number[])[]): Uint8Array {
  let end = 0;
  const offsets = [0];
  for (const row of rows) {
    end += row.length * Float32Array.BYTES_PER_ELEMENT;
    offsets.push(end);
  }
  return encodeMessage({ 1: pack(rows.flat(), "float32"), 2: pack(offsets, "int64"), 3: DTYPE.float32 });
}

export function decodeRows(batched: ProtoMessage): number[][] {
  const data = batched.bytes(1);
  const offsets = unpack(batched.bytes(2), DTYPE.int64);
  return offsets.slice(1).map((end, row) => unpack(data.subarray(offsets[row], end), batched.number(3)));
}
