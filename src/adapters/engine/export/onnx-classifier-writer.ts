import { TensorProto_DataType as DataType } from "onnx-buf";
import { parseSavedClassifier, type SavedClassifier } from "../../../domain/tuning/classifier/classifier.ts";
import { KERNEL_POWER, KERNEL_SCALE, type KernelTensors } from "../../../domain/tuning/classifier/kernel.ts";
import { SCORE_COMPRESSION } from "../../../domain/tuning/classifier/linear-head.ts";
import type { SavedPredictor } from "../../../domain/tuning/predictor.ts";
import { SIGNS_PER_NUMBER } from "../../../domain/tuning/signs.ts";
import type { ClassifierFile, ClassifierWriter, EmbeddingModelSource } from "../../../ports/classifier-writer.ts";
import { GraphBuilder, stringTensor } from "./graph-builder.ts";
import { tfIdfGraph } from "./ngram-graph.ts";

/** Writes a classifier as one ONNX graph that takes the raw text and its embeddings. */
export class OnnxClassifierWriter implements ClassifierWriter {
  files(saved: SavedPredictor, embeddingModels: readonly EmbeddingModelSource[]): ClassifierFile[] {
    const classifier = parseSavedClassifier(saved);
    const { labels, embeddingWidths } = classifier.config;
    if (embeddingModels.length !== embeddingWidths.length) {
      throw new Error(`The classifier uses ${embeddingWidths.length} embedding models, not ${embeddingModels.length}`);
    }
    return [
      { name: "classifier.onnx", content: classifierGraph(classifier) },
      { name: "labels.json", content: `${JSON.stringify(labels, null, 2)}\n` },
      { name: "README.md", content: readme(classifier, embeddingModels) },
    ];
  }
}

function classifierGraph(classifier: SavedClassifier): Uint8Array {
  const { config, tensors } = classifier;
  const { slope, offsetWeight, noise } = config.calibration;
  const g = new GraphBuilder();
  let scores = scoresGraph(g, classifier);
  if (!config.multiLabel) {
    const centred = g.op("Sub", [scores, g.op("ReduceMean", [scores])]);
    scores = g.op("Asinh", [g.op("Mul", [centred, g.float(SCORE_COMPRESSION)])]);
  }
  const offsets = g.op("Mul", [g.floats(tensors.label_offsets), g.float(offsetWeight)]);
  const logits = g.op("Add", [g.op("Mul", [scores, g.float(slope)]), offsets]);

  const shifted = g.op("Add", [logits, g.floats(tensors.reply_shifts)]);
  let isChosen = g.op("Equal", [g.op("Range", [0, config.labels.length, 1]), g.op("ArgMax", [shifted])]);
  if (config.multiLabel) {
    const isPositive = g.op("Greater", [shifted, g.float(0)]);
    isChosen = config.allowsNoLabel ? isPositive : g.op("Or", [isPositive, isChosen]);
  }
  const chosen = g.op("Compress", [g.constant(stringTensor(config.labels)), isChosen], { axis: 0 });
  g.output("labels", chosen, DataType.STRING);
  const withoutNoise = g.op("Mul", [g.op(config.multiLabel ? "Sigmoid" : "Softmax", [logits]), g.float(1 - noise)]);
  const probabilities = g.op("Add", [withoutNoise, g.float(noise / config.labels.length)]);
  g.output("probabilities", probabilities, DataType.FLOAT, config.labels.length);
  return g.bytes("classifier");
}

/** Repeats `LinearHead.scoreAll`. */
function scoresGraph(g: GraphBuilder, { config, tensors }: SavedClassifier): string {
  const { ids, values } = tfIdfGraph(g, g.input("text", DataType.STRING, 1), config.ngrams, tensors);
  const products = g.op("Mul", [
    g.op("Gather", [g.floats(tensors.ngram_weights), ids]),
    g.op("Unsqueeze", [values, [1]]),
  ]);
  // The bias is summed as one more row, so that there is a row even for a text with no known n-gram.
  const bias = g.op("Unsqueeze", [g.floats(tensors.bias), [0]]);
  const terms = [g.op("ReduceSum", [g.op("Concat", [bias, products], { axis: 0 }), [0]], { keepdims: 0 })];
  const embeddings = config.embeddingWidths.map((width, i) => g.input(`embedding_${i}`, DataType.FLOAT, width));
  if (embeddings.length > 0) {
    const dense = g.op("Concat", embeddings, { axis: 0 });
    terms.push(g.op("MatMul", [g.floats(tensors.embedding_weights), dense]));
    if (tensors.kernel_weights.data.length > 0) {
      terms.push(
        g.op("MatMul", [kernelGraph(g, dense, config.kernelRadius, tensors), g.floats(tensors.kernel_weights)]),
      );
    }
  }
  return g.op("Sum", terms);
}

/** Repeats `Kernel.neighboursOf`. The signs stay packed in the file, and ONNX Runtime unpacks them as it loads it. */
function kernelGraph(g: GraphBuilder, dense: string, radius: number, tensors: KernelTensors): string {
  const width = tensors.embedding_mean.data.length;
  const powers = { data: new Float32Array(SIGNS_PER_NUMBER).map((_, bit) => 2 ** bit), dims: [SIGNS_PER_NUMBER, 1] };
  const shifted = g.op("Floor", [
    g.op("Div", [g.op("Unsqueeze", [g.floats(tensors.kernel_signs), [1]]), g.floats(powers)]),
  ]);
  const padded = g.op("Flatten", [g.op("Mod", [shifted, g.float(2)], { fmod: 1 })]);
  const table = g.op("Slice", [padded, [0], [width], [1]]);
  const signs = g.op("Cast", [g.op("Greater", [dense, g.floats(tensors.embedding_mean)])], { to: DataType.FLOAT });
  // Two bits a and b differ by a (1 - 2b) + b.
  const flips = g.op("Sub", [g.float(1), g.op("Add", [signs, signs])]);
  const distances = g.op("Add", [g.op("MatMul", [table, flips]), g.op("ReduceSum", [signs])]);
  const nearness = g.op("Relu", [g.op("Sub", [g.float(1), g.op("Div", [distances, g.float(radius)])])]);
  return g.op("Mul", [g.op("Pow", [nearness, g.float(KERNEL_POWER)]), g.float(KERNEL_SCALE)]);
}

/** Xenova's copies of sentence-transformers' models hold only ONNX weights, so that library needs the originals. */
const ONNX_COPY = /^Xenova\/(?=all-|paraphrase-|multi-qa-)/;

function readme({ config }: SavedClassifier, embeddingModels: readonly EmbeddingModelSource[]): string {
  const hasEmbeddings = embeddingModels.length > 0;
  const loads = embeddingModels.map(({ model, revision }) => {
    if (ONNX_COPY.test(model)) return JSON.stringify(model.replace(ONNX_COPY, "sentence-transformers/"));
    return JSON.stringify(model) + (revision ? `, revision=${JSON.stringify(revision)}` : "");
  });
  return [
    "# Text classifier",
    "",
    `A linear classifier of ${config.labels.length} labels, exported by tunesmith. It runs in ONNX Runtime, one text at a time.`,
    "",
    "```python",
    `# pip install onnxruntime${hasEmbeddings ? " sentence-transformers" : ""}`,
    "import json, onnxruntime",
    ...(hasEmbeddings ? ["from sentence_transformers import SentenceTransformer"] : []),
    "",
    'session = onnxruntime.InferenceSession("classifier.onnx")',
    ...loads.map((load, i) => `embedder_${i} = SentenceTransformer(${load})`),
    'text = "Put your text here"',
    'inputs = {"text": [text]}',
    ...loads.map((_, i) => `inputs["embedding_${i}"] = embedder_${i}.encode(text, normalize_embeddings=True)`),
    "labels, probabilities = session.run(None, inputs)",
    'print(labels, dict(zip(json.load(open("labels.json", encoding="utf-8")), probabilities.tolist())))',
    "```",
    "",
    "| Value | Holds |",
    "| --- | --- |",
    "| Input `text` | One string, as it is. The graph finds its words and character n-grams |",
    ...embeddingModels.map(
      ({ model, revision }, i) =>
        `| Input \`embedding_${i}\` | The text's unit vector of ${config.embeddingWidths[i]} numbers from \`${model}\`` +
        `${revision ? `, at revision \`${revision}\`` : ""} |`,
    ),
    `| Output \`labels\` | ${config.multiLabel ? "The labels" : "The one label"} that tunesmith would reply with |`,
    "| Output `probabilities` | The calibrated probability of each label, in the order of `labels.json` |",
    "",
    "The graph holds no training text, but it has hashes of the training rows' n-grams and may have the signs of their",
    "embeddings. Someone who has the file can test whether a word, or a text, was among them.",
    ...(hasEmbeddings
      ? [
          "",
          "If sentence-transformers cannot load an embedding model, such as a provider's, get its vector from that provider.",
        ]
      : []),
    "",
  ].join("\n");
}
