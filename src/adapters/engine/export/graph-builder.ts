import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import {
  type AttributeProtoSchema,
  AttributeProto_AttributeType as AttributeType,
  TensorProto_DataType as DataType,
  ModelProtoSchema,
  type NodeProtoSchema,
  type TensorProtoSchema,
  type ValueInfoProtoSchema,
} from "onnx-buf";
import type { NdArray } from "../../../domain/analysis/nd-array.ts";

type TensorProto = MessageInitShape<typeof TensorProtoSchema>;
type ValueInfo = MessageInitShape<typeof ValueInfoProtoSchema>;
/** A number is an integer attribute, and an object a tensor. */
type Attribute = number | string | readonly string[] | { readonly tensor: TensorProto };
/** The name of a value, or int64 constants: one scalar, or a vector. */
type Operand = string | number | readonly number[];

const utf8 = new TextEncoder();

export function int64Tensor(values: number | ArrayLike<number>): TensorProto {
  const list = typeof values === "number" ? [values] : values;
  const data = new BigInt64Array(list.length);
  for (let i = 0; i < list.length; i++) data[i] = BigInt(list[i]!);
  const dims = typeof values === "number" ? [] : [BigInt(values.length)];
  return { dims, dataType: DataType.INT64, rawData: new Uint8Array(data.buffer) };
}

export function stringTensor(values: readonly string[]): TensorProto {
  const stringData = values.map((value) => utf8.encode(value));
  return { dims: [BigInt(values.length)], dataType: DataType.STRING, stringData };
}

/**
 * Writes an ONNX file for other programs. Unlike the engine's own graphs, it has strings, named inputs and outputs of
 * declared shapes, and its weights inside it.
 */
export class GraphBuilder {
  private readonly node: MessageInitShape<typeof NodeProtoSchema>[] = [];
  private readonly initializer: TensorProto[] = [];
  private readonly inputs: ValueInfo[] = [];
  private readonly outputs: ValueInfo[] = [];

  input(name: string, type: DataType, length: number): string {
    this.inputs.push(vectorInfo(name, type, length));
    return name;
  }

  /** A length that varies is left out. */
  output(name: string, value: string, type: DataType, length?: number): void {
    this.node.push({ opType: "Identity", input: [value], output: [name] });
    this.outputs.push(vectorInfo(name, type, length));
  }

  constant(tensor: TensorProto): string {
    const name = `constant${this.initializer.length}`;
    this.initializer.push({ ...tensor, name });
    return name;
  }

  floats({ data, dims }: NdArray): string {
    const rawData = new Uint8Array(data.buffer as ArrayBuffer, data.byteOffset, data.byteLength);
    return this.constant({ dims: dims.map(BigInt), dataType: DataType.FLOAT, rawData });
  }

  float(value: number): string {
    return this.floats({ data: Float32Array.of(value), dims: [] });
  }

  /** Adds an operator, whose type may start with its domain, and returns the name of its result. */
  op(type: string, operands: readonly Operand[], attributes: Readonly<Record<string, Attribute>> = {}): string {
    const dot = type.lastIndexOf(".");
    const opType = type.slice(dot + 1);
    const result = `${opType}${this.node.length}`;
    this.node.push({
      opType,
      domain: type.slice(0, Math.max(dot, 0)),
      input: operands.map((operand) => (typeof operand === "string" ? operand : this.constant(int64Tensor(operand)))),
      output: [result],
      attribute: Object.entries(attributes).map(([name, value]) => attributeProto(name, value)),
    });
    return result;
  }

  bytes(name: string): Uint8Array {
    const { node, initializer, inputs: input, outputs: output } = this;
    const opsetImport = [
      { domain: "", version: 20n },
      { domain: "ai.onnx.ml", version: 4n },
      { domain: "com.microsoft", version: 1n },
    ];
    const graph = { name, node, initializer, input, output };
    return toBinary(
      ModelProtoSchema,
      create(ModelProtoSchema, { irVersion: 9n, producerName: "tunesmith", opsetImport, graph }),
    );
  }
}

function attributeProto(name: string, value: Attribute): MessageInitShape<typeof AttributeProtoSchema> {
  if (typeof value === "number") return { name, type: AttributeType.INT, i: BigInt(value) };
  if (typeof value === "string") return { name, type: AttributeType.STRING, s: utf8.encode(value) };
  if ("tensor" in value) return { name, type: AttributeType.TENSOR, t: value.tensor };
  return { name, type: AttributeType.STRINGS, strings: value.map((text) => utf8.encode(text)) };
}

function vectorInfo(name: string, elemType: DataType, length?: number): ValueInfo {
  const dim = length === undefined ? {} : { value: { case: "dimValue" as const, value: BigInt(length) } };
  return { name, type: { value: { case: "tensorType", value: { elemType, shape: { dim: [dim] } } } } };
}
