import { Pcg64 } from "../../src/domain/random.ts";

const TOPICS = {
  billing: ["invoice", "charged", "refund", "payment", "receipt", "price"],
  shipping: ["parcel", "courier", "delivery", "tracking", "address", "late"],
  bug: ["crash", "error", "freezes", "button", "screen", "loading"],
};
const FILLER = ["my", "the", "again", "today", "please", "help", "is", "with", "about", "still", "why", "now"];

/** Tickets that each have words of their team's topic. With `noise`, that share of the words is of any topic. */
export function tickets(count: number, seed = 0, noise = 0) {
  const random = new Pcg64(seed);
  const pick = (items) => items[random.upTo(items.length - 1)];
  return Array.from({ length: count }, () => {
    const team = pick(Object.keys(TOPICS));
    const topical = () => pick(random.random() < noise ? Object.values(TOPICS).flat() : TOPICS[team]);
    return { text: [pick(FILLER), topical(), pick(FILLER), pick(FILLER), topical()].join(" "), team };
  });
}

/** Bookings whose name and city are copied from the text. */
export function bookings(count: number, seed = 0) {
  const random = new Pcg64(seed);
  const word = () => [0, 1, 2].map(() => "bdklmnrst"[random.upTo(8)] + "aeiou"[random.upTo(4)]).join("");
  return Array.from({ length: count }, (_, row) => {
    const [name, city] = [word(), word()];
    return row % 3 === 0
      ? { text: `a table for ${name} please`, fields: { name } }
      : { text: `book in ${city} for ${name} tonight`, fields: { name, city } };
  });
}

export const jsonl = (rows: readonly object[]) => rows.map((row) => JSON.stringify(row)).join("\n");

/** A tune that needs no network and no language model. */
export const QUICK_TUNE = {
  kind: "tune",
  dataset: "rows",
  base_model: "builtin/tiny",
  candidates: ["nearest", "linear"],
};
