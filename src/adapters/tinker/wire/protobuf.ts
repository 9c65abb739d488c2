import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { messageOf, TunesmithError } from "../../../domain/errors.ts";

// Tinker's protocol has ten small protobuf messages and no published .proto file, so fields are handled by number.

export const PROTOBUF = "application/x-protobuf";

/** The value of a protobuf field. A plain number is an integer or an enum, and bytes may be a nested message. */
type ProtoValue = number | string | Uint8Array | { readonly double: number };

/** Encodes values keyed by field number. An array is a repeated field. As in proto3, an integer of zero is left out. */
export function encodeMessage(
  fields: Readonly<Record<number, ProtoValue | readonly ProtoValue[] | undefined>>,
): Uint8Array {
  const writer = new BinaryWriter();
  for (const [key, values] of Object.entries(fields)) {
    const field = Number(key);
    for (const value of [values ?? []].flat()) {
      if (typeof value === "string") writer.tag(field, WireType.LengthDelimited).string(value);
      else if (value instanceof Uint8Array) writer.tag(field, WireType.LengthDelimited).bytes(value);
      else if (typeof value === "object") writer.tag(field, WireType.Bit64).double(value.double);
      else if (value !== 0) writer.tag(field, WireType.Varint).int64(value);
    }
  }
  return writer.finish();
}

/** Encodes the entries of a map field. */
export function encodeMap<T>(map: Readonly<Record<string, T>>, encode: (value: T) => ProtoValue): Uint8Array[] {
  return Object.entries(map).map(([key, value]) => encodeMessage({ 1: key, 2: encode(value) }));
}

export function encodePacked(integers: readonly number[]): Uint8Array {
  return integers.reduce((writer, integer) => writer.int64(integer), new BinaryWriter()).finish();
}

/** A decoded protobuf message. An absent field reads as its type's zero value, and unknown fields are ignored. */
export class ProtoMessage {
  private readonly fields = new Map<number, (number | Uint8Array)[]>();

  constructor(bytes: Uint8Array) {
    read(bytes, (reader) => {
      const [field, type] = reader.tag();
      const values = this.fields.get(field) ?? [];
      this.fields.set(field, values);
      if (type === WireType.Varint) values.push(Number(reader.int64()));
      else if (type === WireType.Bit64) values.push(reader.double());
      else if (type === WireType.LengthDelimited) values.push(reader.bytes());
      else reader.skip(type, field);
    });
  }

  has(field: number): boolean {
    return this.fields.has(field);
  }

  /** Reads an integer, enum, bool or double field. */
  number(field: number): number {
    return this.fields.get(field)?.findLast((value) => typeof value === "number") ?? 0;
  }

  bytes(field: number): Uint8Array {
    return this.delimited(field).at(-1) ?? new Uint8Array();
  }

  string(field: number): string {
    return new TextDecoder().decode(this.bytes(field));
  }

  /** Reads a repeated integer field. proto3 requires a reader to accept both the packed and the unpacked encoding. */
  integers(field: number): number[] {
    const integers: number[] = [];
    for (const value of this.fields.get(field) ?? []) {
      if (typeof value === "number") integers.push(value);
      else read(value, (reader) => integers.push(Number(reader.int64())));
    }
    return integers;
  }

  message(field: number): ProtoMessage {
    return new ProtoMessage(this.bytes(field));
  }

  messages(field: number): ProtoMessage[] {
    return this.delimited(field).map((bytes) => new ProtoMessage(bytes));
  }

  /** Reads a map field as its entries by key. The value is field 2 of each entry. */
  entries(field: number): Map<string, ProtoMessage> {
    return new Map(this.messages(field).map((entry) => [entry.string(1), entry]));
  }

  private delimited(field: number): Uint8Array[] {
    return (this.fields.get(field) ?? []).filter((value) => typeof value !== "number");
  }
}

function read(bytes: Uint8Array, next: (reader: BinaryReader) => void): void {
  const reader = new BinaryReader(bytes);
  try {
    while (reader.pos < reader.len) next(reader);
  } catch (cause) {
    throw invalidRequest(`The body is not valid protobuf: ${messageOf(cause)}.`);
  }
}

/** The error for a message that is malformed, or that asks for something tunesmith does not support. */
export function invalidRequest(message: string): TunesmithError {
  return new TunesmithError("invalid_request", message);
}
