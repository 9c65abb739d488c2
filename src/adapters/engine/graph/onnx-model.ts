import { create, type Message, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import {
  type AttributeProtoSchema,
  AttributeProto_AttributeType as AttributeType,
  TensorProto_DataLocation as DataLocation,
  TensorProto_DataType as DataType,
  type GraphProtoSchema,
  ModelProtoSchema,
  type NodeProtoSchema,
  type TensorProtoSchema,
  type ValueInfoProtoSchema,
} from "onnx-buf";
import {
  dtypeOf,
  dtypeOfArray,
  type LoopBody,
  type NumericArray,
  type OnnxAttribute,
  type OnnxNode,
  type OnnxValue,
  type OperatorNode,
  onnx,
} from "./tensor.ts";

type GraphProto = Exclude<MessageInitShape<typeof GraphProtoSchema>, Message>;
type TensorProto = Exclude<MessageInitShape<typeof TensorProtoSchema>, Message>;

export interface OnnxModel {
  readonly bytes: Uint8Array;
  /** The inputs and weights that the outputs depend on, with the names that they are fed by. */
  readonly sources: ReadonlyMap<OnnxNode, string>;
  /** The weights that are compiled in. They are passed as external data, because an ONNX model is limited to 2 GB. */
  readonly externalData: { readonly path: string; readonly data: Uint8Array }[];
  readonly outputNames: readonly string[];
}

/** The nodes of the main graph, or of one loop's body. Loops do not nest. */
type GraphScope = MessageInitShape<typeof NodeProtoSchema>[];

const DATA_TYPES = {
  float32: DataType.FLOAT,
  int32: DataType.INT32,
  int64: DataType.INT64,
  int8: DataType.INT8,
  uint8: DataType.UINT8,
  uint16: DataType.UINT16,
};

/** The shape declared for a loop's results, because ONNX needs to know their rank. */
const MATRIX = { dim: [{}, {}] };

export function toOnnx(outputs: readonly OnnxValue[], { onGpu }: { onGpu: boolean }): OnnxModel {
  const nodes = reachable(outputs);
  const main: GraphScope = [];
  const bodies = new Map<LoopBody, GraphScope>(nodes.flatMap(bodiesOf).map((body) => [body, []]));
  const scopes = new Map<OnnxNode, GraphScope>();
  for (const [{ parameters }, scope] of bodies) for (const { node } of parameters) scopes.set(node, scope);

  const sources = new Map<OnnxNode, string>();
  const initializer: TensorProto[] = [];
  const externalData: OnnxModel["externalData"] = [];
  for (const node of nodes) {
    const name = nameOf({ node, index: 0 });
    if (node.kind === "operation") {
      // A node goes inside a loop only if it depends on the loop's parameters, so invariants are computed once.
      const scope = node.inputs.map((value) => scopes.get(value.node)).find((found) => found && found !== main) ?? main;
      scopes.set(node, scope);
      scope.push(
        nodeProto(onGpu ? node : withUnknownRank(node), (body) => graphProto(bodies.get(body)!, body, MATRIX)),
      );
    } else if (node.kind === "constant" && (onGpu || dtypeOfArray(node.array) !== "int64")) {
      // On the CPU, shapes are fed as inputs, for the reason that `withUnknownRank` gives.
      initializer.push({ ...tensorProto(name, node.array), rawData: bytesOf(node.array) });
    } else if (node.kind === "weight" && (node.compiledIn || onGpu)) {
      const location = [{ key: "location", value: name }];
      initializer.push({
        ...tensorProto(name, node.array),
        dataLocation: DataLocation.EXTERNAL,
        externalData: location,
      });
      externalData.push({ path: name, data: bytesOf(node.array) });
    } else if (!scopes.has(node)) sources.set(node, name);
  }

  const parameters = [...sources.keys()].map((node) => ({ node, index: 0 }));
  const graph = { ...graphProto(main, { parameters, results: outputs }), initializer };
  // ONNX Runtime schedules depth first and prefers later nodes. Reversed, the nodes run roughly in creation order, so a
  // block's gradients are computed, and its activations freed, before the next block's.
  graph.node?.reverse();
  // BitCast needs a later operator set than some of WebGPU's kernels have.
  const castsBits = nodes.some((node) => node.kind === "operation" && node.type === "BitCast");
  const opsetImport = [
    { domain: "", version: castsBits ? 26n : 20n },
    { domain: "com.microsoft", version: 1n },
  ];
  return {
    bytes: toBinary(ModelProtoSchema, create(ModelProtoSchema, { irVersion: 9n, opsetImport, graph })),
    sources,
    externalData,
    outputNames: graph.output!.map(({ name }) => name!),
  };
}

/**
 * Replaces a Gemm that has no addend with FusedMatMul, which has the same attributes and the same CPU kernel. ONNX
 * Runtime infers that a Gemm gives a matrix, and it compares every two values of known rank in search of a buffer to
 * reuse. It finds none, since sizes are unknown, but the search would take most of the time to compile.
 */
function withUnknownRank(node: OperatorNode): OperatorNode {
  return node.type === "Gemm" && node.inputs.length === 2 ? { ...node, type: "com.microsoft.FusedMatMul" } : node;
}

/** Returns every node that the outputs depend on, in creation order. */
export function reachable(outputs: readonly OnnxValue[]): OnnxNode[] {
  const found = new Set(outputs.map(({ node }) => node));
  for (const node of found) {
    if (node.kind !== "operation") continue;
    for (const value of [...node.inputs, ...bodiesOf(node).flatMap(({ results }) => results)]) found.add(value.node);
  }
  return [...found].sort((a, b) => a.id - b.id);
}

function bodiesOf(node: OnnxNode): LoopBody[] {
  return node.kind === "operation" ? Object.values(node.attributes).filter(isBody) : [];
}

function isBody(attribute: OnnxAttribute): attribute is LoopBody {
  return typeof attribute === "object" && "results" in attribute;
}

function graphProto(scope: GraphScope, { parameters, results }: LoopBody, resultShape?: typeof MATRIX): GraphProto {
  // ONNX needs each output to be listed once and produced in the same graph. Other results get an Identity node.
  const unclaimed = new Set(scope.flatMap(({ output }) => output));
  const outputs = results.map((result) => (unclaimed.delete(nameOf(result)) ? result : onnx("Identity", [result])));
  const copies = outputs
    .filter((output, i) => output !== results[i])
    .map(({ node }) => nodeProto(node as OperatorNode));
  const node = [...scope, ...copies];
  return {
    name: "graph",
    node,
    input: parameters.map((value) => valueInfo(value)),
    output: outputs.map((value) => valueInfo(value, resultShape)),
  };
}

function nodeProto(node: OperatorNode, writeBody?: (body: LoopBody) => GraphProto): GraphScope[number] {
  const attributeProto = (value: OnnxAttribute): MessageInitShape<typeof AttributeProtoSchema> => {
    if (typeof value === "number") return { type: AttributeType.INT, i: BigInt(value) };
    if (typeof value === "string") return { type: AttributeType.STRING, s: new TextEncoder().encode(value) };
    if (isBody(value)) return { type: AttributeType.GRAPH, g: writeBody?.(value) };
    if ("float" in value) return { type: AttributeType.FLOAT, f: value.float };
    return { type: AttributeType.INTS, ints: value.map(BigInt) };
  };
  const dot = node.type.lastIndexOf(".");
  return {
    opType: node.type.slice(dot + 1),
    domain: node.type.slice(0, Math.max(dot, 0)),
    input: node.inputs.map(nameOf),
    output: Array.from({ length: node.outputCount }, (_, index) => nameOf({ node, index })),
    attribute: Object.entries(node.attributes).map(([name, value]) => ({ name, ...attributeProto(value) })),
  };
}

function tensorProto(name: string, array: NumericArray): TensorProto {
  return { name, dims: array.dims.map(BigInt), dataType: DATA_TYPES[dtypeOfArray(array)] };
}

function bytesOf({ data }: NumericArray): Uint8Array<ArrayBuffer> {
  return new Uint8Array(data.buffer as ArrayBuffer, data.byteOffset, data.byteLength);
}

function nameOf({ node, index }: OnnxValue): string {
  return `v${node.id}_${index}`;
}

/** Declares a value's type without sizes, so that one compiled graph serves every input size. */
function valueInfo(value: OnnxValue, shape?: typeof MATRIX): MessageInitShape<typeof ValueInfoProtoSchema> {
  const elemType = DATA_TYPES[dtypeOf(value)];
  return { name: nameOf(value), type: { value: { case: "tensorType", value: { elemType, shape } } } };
}
