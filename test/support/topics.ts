import { unitVector } from "../../src/domain/models/embedding-model.ts";
import { fillUniform, Pcg64 } from "../../src/domain/random.ts";
import type { FitControls } from "../../src/domain/tuning/predictor.ts";

export const unhurried = (seed = 0): FitControls => ({
  seed,
  signal: new AbortController().signal,
  secondsLeft: () => Number.POSITIVE_INFINITY,
});

const WORDS = {
  billing: ["invoice", "refund", "charge", "receipt", "発票", "Счёт"],
  login: ["password", "account", "locked", "username", "暗証", "Пароль"],
  shipping: ["parcel", "courier", "tracking", "delayed", "配達", "Посылка"],
};
export const TOPICS = Object.keys(WORDS);
const FILLER = ["please", "my", "help", "today", "again", "why?", "thanks!", "the", "is", "🙂"];

/** A vector near the topic's own direction. */
export function topicVector(topic: string, seed: number, width = 48) {
  const centre = fillUniform(new Float32Array(width), 1, [1, TOPICS.indexOf(topic)]);
  return unitVector(fillUniform(new Float32Array(width), 1, [2, seed]).map((noise, i) => noise + centre[i]));
}

/** A short text with two words of each of the topics. With no topics it says nothing. */
export function topicText(topics: readonly string[], random: Pcg64) {
  const words = topics.flatMap((topic) => random.shuffle<string>(WORDS[topic]).slice(0, 2));
  return random.shuffle([...words, ...random.shuffle(FILLER).slice(0, 3)]).join(" ");
}

/** Rows on the topics in turn. A share `noise` of them is labelled at random. */
export function topicRows(count: number, { seed = 0, noise = 0 } = {}) {
  const random = new Pcg64(seed);
  return Array.from({ length: count }, (_, i) => {
    const topic = TOPICS[i % TOPICS.length];
    const target = random.random() < noise ? TOPICS[random.upTo(TOPICS.length - 1)] : topic;
    return { text: topicText([topic], random), vectors: [] as Float32Array[], target, labels: [target], topic };
  });
}

/** Rows whose topic shows only in their two embeddings. */
export function embeddedRows(count: number, seed = 0) {
  const random = new Pcg64(seed);
  return topicRows(count, { seed }).map((row) => ({
    ...row,
    text: topicText([], random),
    vectors: [topicVector(row.topic, random.next32()), topicVector(row.topic, random.next32(), 7)],
  }));
}

/** Rows with from `fewest` to two topics each. */
export function multiTopicRows(count: number, { seed = 0, fewest = 0 } = {}) {
  const random = new Pcg64(seed);
  return Array.from({ length: count }, () => {
    const labels = random
      .shuffle(TOPICS)
      .slice(0, fewest + random.upTo(2 - fewest))
      .sort();
    return { text: topicText(labels, random), vectors: [], labels };
  });
}

export const ODD_TEXTS = [
  "",
  " \t\n ",
  "a",
  "zzzz",
  "?!",
  "REFUND my Invoice,  please",
  "ＲＥＦＵＮＤ don’t İstanbul ΟΔΟΣ straße ﬁn ½",
  "私の発票と配達はどこですか",
  "ПАРОЛЬ забыл 🙂👨‍👩‍👧 𠀀",
  "พัสดุของฉันอยู่ที่ไหน नमस्ते مرحبا",
  "parcel\u200b\u0007tracking\u00a0delayed \u{e0041}",
  `${"x".repeat(16_380)} refund invoice`,
  "🙂 parcel ".repeat(3000),
];
