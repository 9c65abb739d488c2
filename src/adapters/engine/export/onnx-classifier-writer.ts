import { TensorProto_DataType as DataType } from "onnx-buf";
import { parseSavedClassifier, type SavedClassifier } from "../../../domain/tuning/classifier/classifier.ts";
import type { SavedPredictor } from "../../../domain/tuning/predictor.ts";
import type { ClassifierFile, ClassifierWriter, EmbeddingModelSource } from "../../../ports/classifier-writer.ts";
import { floatTensor, GraphBuilder, stringTensor } from "./graph-builder.ts";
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

function classifierGraph({ config, tensors }: SavedClassifier): Uint8Array {
  const g = new GraphBuilder();
  const { ids, values } = tfIdfGraph(g, g.input("text", DataType.STRING, 1), config.ngrams, tensors);
  const ngramWeights = g.op("Gather", [g.constant(floatTensor(tensors.ngram_weights)), ids]);
  const products = g.op("Mul", [ngramWeights, g.op("Unsqueeze", [values, [1]])]);
  // The bias is summed as one more row, so that there is a row even for a text with no known n-gram.
  const bias = g.op("Unsqueeze", [g.constant(floatTensor(tensors.bias)), [0]]);
  let logits = g.op("ReduceSum", [g.op("Concat", [bias, products], { axis: 0 }), [0]], { keepdims: 0 });
  const embeddings = config.embeddingWidths.map((width, i) => g.input(`embedding_${i}`, DataType.FLOAT, width));
  if (embeddings.length > 0) {
    const weights = g.constant(floatTensor(tensors.embedding_weights));
    logits = g.op("Add", [logits, g.op("MatMul", [weights, g.op("Concat", embeddings, { axis: 0 })])]);
  }

  const shifted = g.op("Add", [logits, g.constant(floatTensor(tensors.reply_shifts))]);
  let isChosen = g.op("Equal", [g.op("Range", [0, config.labels.length, 1]), g.op("ArgMax", [shifted])]);
  if (config.multiLabel) {
    const isPositive = g.op("Greater", [shifted, g.op("Cast", [0], { to: DataType.FLOAT })]);
    isChosen = config.allowsNoLabel ? isPositive : g.op("Or", [isPositive, isChosen]);
  }
  const chosen = g.op("Compress", [g.constant(stringTensor(config.labels)), isChosen], { axis: 0 });
  g.output("labels", chosen, DataType.STRING);
  const float = (value: number): string => g.constant(floatTensor({ data: Float32Array.of(value), dims: [] }));
  const withoutNoise = g.op("Mul", [
    g.op(config.multiLabel ? "Sigmoid" : "Softmax", [logits]),
    float(1 - config.noise),
  ]);
  const probabilities = g.op("Add", [withoutNoise, float(config.noise / config.labels.length)]);
  g.output("probabilities", probabilities, DataType.FLOAT, config.labels.length);
  return g.bytes("classifier");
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
    ...(hasEmbeddings
      ? [
          "",
          "If sentence-transformers cannot load an embedding model, such as a provider's, get its vector from that provider.",
        ]
      : []),
    "",
  ].join("\n");
}
