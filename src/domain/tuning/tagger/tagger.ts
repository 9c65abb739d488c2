import { z } from "zod";
import { addScaled, dot, type Matrix, type NdArray, sliceOf, vectorOf } from "../../analysis/nd-array.ts";
import { TimeSlice } from "../../event-loop.ts";
import { type Classifier, loadClassifier } from "../classifier/classifier.ts";
import type { EmbeddedText, Prediction, SavedPredictor } from "../predictor.ts";
import { checkShapes, parseSavedConfig } from "../saved-predictor.ts";
import { SCORES_PER_FIELD } from "./crf.ts";
import { decode } from "./decode.ts";
import { batchOf, checkedVectors, type TaggerInput, WINDOW_WORDS } from "./examples.ts";
import { featureReader } from "./features.ts";
import { ARCHITECTURES, type Network, runNetwork } from "./networks.ts";
import { type Template, templateSchema, writeReply } from "./reply.ts";
import { finish, finishWithPauses, type Steps } from "./steps.ts";
import type { TaggedField } from "./values.ts";
import { CONVERSIONS, type Conversion } from "./values.ts";
import { Vocabulary } from "./vocabulary.ts";
import { type SplitText, splitText } from "./words.ts";

const configSchema = z.object({
  version: z.literal(1),
  template: templateSchema,
  fields: z.array(
    z.object({
      conversion: z.enum(Object.keys(CONVERSIONS) as Conversion[]),
      isList: z.boolean(),
      isRequired: z.boolean(),
    }),
  ),
  vectorWidth: z.int(),
  ownFeatures: z.int(),
  networks: z.array(z.enum(["linear", "lstm"])),
  classifiers: z.array(z.unknown()),
});

/** Describes a saved tagger, for the README of an export. */
export const TAGGER_FORMAT = `The tagger splits a text into runs of letters, runs of digits and single other characters. Each field whose values are
spans of the text has a linear-chain CRF, and each field with a closed set of values has a linear classifier.

In the config:

- \`template\` is the reply's structure, and says which tagged field or classifier fills each key.
- \`fields\` lists the tagged fields, each with the conversion that turns a span's text into its value.
- \`networks\` names the networks whose scores are averaged. They give each word three scores for each field: for starting
  a span, for being in it and for ending it. A span's score is the sum of these, and having no span scores 0.
- \`vectorWidth\` is the width of the encoder's word vectors, or 0 if there is no encoder.
- \`classifiers\` holds each classifier's own config.

| Tensor | Holds |
| --- | --- |
| \`feature_hashes\` | The 24-bit hash of each feature. The first \`ownFeatures\` describe a word without its context |
| \`vector_scaling\` | The mean that is subtracted from a word vector, and the factors by which it is then multiplied |
| \`networks.N.features\` | A \`linear\` network's weights for each feature |
| \`networks.N.embeddings\`, \`.vectors\` | An \`lstm\` network's input: the features' embeddings, and a projection of the word vector |
| \`networks.N.forward.*\`, \`.backward.*\` | Each direction's LSTM, with its gates in PyTorch's order, and its output layer |
| \`classifiers.N.*\` | Each classifier's own tensors |

The feature hashes are particular to tunesmith, so running the tagger needs tunesmith.
`;

export interface TaggerParts {
  readonly template: Template;
  readonly fields: readonly TaggedField[];
  readonly vocabulary: Vocabulary;
  readonly scaling: Matrix;
  readonly networks: readonly Network[];
  readonly classifiers: readonly Classifier[];
}

/** The words on each side of a window that a network reads only as context. */
const MARGIN_WORDS = 16;

/** Extracts a JSON object from a text, by tagging spans and by classifying the whole text. */
export class Tagger {
  constructor(private readonly parts: TaggerParts) {}

  /** The reply is always a JSON object. The time that it takes is linear in the text's length. */
  predict(input: TaggerInput): Prediction {
    return finish(this.steps(input));
  }

  /** The same as `predict`, but it lets requests be served while it reads a long text. */
  predictWithPauses(input: TaggerInput): Promise<Prediction> {
    return finishWithPauses(this.steps(input), new TimeSlice());
  }

  private *steps(input: TaggerInput): Steps<Prediction> {
    const { template, fields, scaling, classifiers } = this.parts;
    const width = scaling.dims[1] ?? 0;
    const source = splitText(input.text);
    const scores = yield* this.scores(source, checkedVectors(input, source, width));
    const values = yield* decode(scores, source, fields);
    const embedded = embeddedText(input, classifiers.length > 0 ? width : 0);
    const labels = classifiers.map((classifier) => classifier.predict(embedded));
    return { text: writeReply(template, { values, labels }) };
  }

  private *scores(source: SplitText, vectors: Float32Array): Steps<Float32Array> {
    const { fields, vocabulary, scaling, networks } = this.parts;
    const [width, vectorWidth] = [SCORES_PER_FIELD * fields.length, scaling.dims[1] ?? 0];
    const scores = new Float32Array(source.words.length * width);
    const featuresOf = featureReader(source);
    for (let start = 0; start < source.words.length; start += WINDOW_WORDS) {
      const [from, to] = [Math.max(0, start - MARGIN_WORDS), start + WINDOW_WORDS + MARGIN_WORDS];
      const features = vocabulary.toIndices(featuresOf(from, to));
      const batch = batchOf([{ features, vectors: vectors.subarray(from * vectorWidth, to * vectorWidth) }], scaling);
      const kept = scores.subarray(start * width, (start + WINDOW_WORDS) * width);
      for (const network of networks) {
        addScaled(kept, runNetwork(network, batch).scores.subarray((start - from) * width), 1 / networks.length);
        yield;
      }
    }
    return scores;
  }

  save(): SavedPredictor {
    const { template, fields, vocabulary, scaling, networks } = this.parts;
    const classifiers = this.parts.classifiers.map((classifier) => classifier.save());
    const config: z.infer<typeof configSchema> = {
      version: 1,
      template,
      fields: [...fields],
      vectorWidth: scaling.dims[1] ?? 0,
      ownFeatures: vocabulary.ownCount,
      networks: networks.map(({ architecture }) => architecture),
      classifiers: classifiers.map(({ config }) => config),
    };
    const tensors: Record<string, NdArray> = { feature_hashes: vectorOf(vocabulary.hashes), vector_scaling: scaling };
    for (const [group, members] of Object.entries({ networks, classifiers })) {
      for (const [index, member] of members.entries())
        for (const [name, tensor] of Object.entries(member.tensors)) tensors[`${group}.${index}.${name}`] = tensor;
    }
    return { config, tensors };
  }
}

export function loadTagger(saved: SavedPredictor): Tagger {
  const { template, fields, vectorWidth, ownFeatures, networks, classifiers } = parseSavedConfig(configSchema, saved);
  const features = saved.tensors.feature_hashes?.data.length ?? 0;
  const shared = checkShapes(saved, { feature_hashes: [features], vector_scaling: [2, vectorWidth] });
  const tensorsOf = (prefix: string): Record<string, NdArray> =>
    Object.fromEntries(
      Object.entries(saved.tensors).flatMap(([name, tensor]) =>
        name.startsWith(prefix) ? [[name.slice(prefix.length), tensor]] : [],
      ),
    );
  const sizes = { features, ownFeatures, vectorWidth, scores: SCORES_PER_FIELD * fields.length };
  return new Tagger({
    template,
    fields,
    vocabulary: new Vocabulary(shared.feature_hashes.data, ownFeatures),
    scaling: shared.vector_scaling,
    networks: networks.map((architecture, index) => {
      const tensors = tensorsOf(`networks.${index}.`);
      return { architecture, tensors: checkShapes({ ...saved, tensors }, ARCHITECTURES[architecture].shapes(sizes)) };
    }),
    classifiers: classifiers.map((config, index) =>
      loadClassifier({ config, tensors: tensorsOf(`classifiers.${index}.`) }),
    ),
  });
}

/** The classifiers' view of an input, whose embedding is the direction of its word vectors' mean. */
export function embeddedText({ text, wordVectors }: TaggerInput, width: number): EmbeddedText {
  if (width === 0) return { text, vectors: [] };
  const sum = new Float32Array(width);
  for (let word = 0; wordVectors && word < (wordVectors.dims[0] ?? 0); word++)
    addScaled(sum, sliceOf(wordVectors, word).data, 1);
  const norm = Math.sqrt(dot(sum, sum)) || 1;
  return { text, vectors: [sum.map((value) => value / norm)] };
}
