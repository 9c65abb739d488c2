import { relatedRows } from "../../data/datasets/split.ts";
import { Pcg64 } from "../../random.ts";
import { sum } from "../../statistics/moments.ts";
import { formatPercent } from "../../text/quantities.ts";
import { specError } from "../../validation.ts";

export interface TokenizedDocument {
  readonly line: number;
  readonly tokens: Uint32Array;
  /** A hash that copies of the text share. */
  readonly fingerprint: string;
  /** The document's value in the `group_by` column. */
  readonly group: string | undefined;
}

export interface DocumentSplit {
  readonly train: Uint32Array[];
  readonly test: Uint32Array[];
  readonly warnings: string[];
}

interface SplitSettings {
  readonly test_size: number;
  readonly seed: number;
  readonly split_by?: "question" | "row" | undefined;
  readonly group_by?: string | undefined;
}

/** The share of each document that is held out when `test_size` counts more documents than can be spared. */
const FALLBACK_SHARE = 0.1;

/** Groups the indices of documents that must stay on one side: copies of a text, and members of a group. */
export function relatedDocuments(documents: readonly TokenizedDocument[], { split_by }: SplitSettings): number[][] {
  return relatedRows(
    documents.map(({ fingerprint, group }) =>
      split_by === "row" ? { questions: [], group } : { questions: [fingerprint], group: group ?? fingerprint },
    ),
  );
}

/**
 * Holds out whole documents: `test_size` of them, or about that share of the tokens. If the documents are too few or
 * too long for that, it holds out the end of each. The training documents are shuffled.
 */
export function splitDocuments(documents: readonly TokenizedDocument[], settings: SplitSettings): DocumentSplit {
  const { test_size: size, seed, group_by: groupBy } = settings;
  const texts = documents.map(({ tokens }) => tokens);
  const order = new Pcg64(seed).permutation(texts.length);
  const part = (keeps: (index: number) => boolean): Uint32Array[] =>
    order.filter(keeps).map((index) => texts[index] as Uint32Array);
  if (size === 0) return { train: part(() => true), test: [], warnings: [] };

  const groups = new Pcg64(seed).shuffle(relatedDocuments(documents, settings)).map((members) => ({
    members,
    size: size < 1 ? sum(members.map((index) => texts[index]?.length ?? 0)) : members.length,
  }));
  const total = sum(groups.map((group) => group.size));
  const wanted = size < 1 ? size * total : size;
  const chosen = new Set<(typeof groups)[number]>();
  let held = 0;
  for (const group of groups) {
    if (held + group.size > wanted) continue;
    chosen.add(group);
    held += group.size;
  }
  const [smallest] = groups.filter((group) => !chosen.has(group)).sort((a, b) => a.size - b.size);
  // A group is never cut, so one is held out whatever its size.
  const takesAny = groupBy !== undefined && held === 0;
  if (smallest && held < wanted / 2 && (takesAny || held + smallest.size <= 2 * wanted)) {
    chosen.add(smallest);
    held += smallest.size;
  }

  const isNear = held >= wanted / 2 && held <= 2 * wanted;
  if (held < total && (isNear || groupBy !== undefined)) {
    const test = new Set([...chosen].flatMap(({ members }) => members));
    const amount = size < 1 ? `${formatPercent(held / total)} of the text is` : `${held} documents are`;
    const warnings = isNear ? [] : [`test_size is ${size}, but ${amount} held out, to keep each group on one side.`];
    return { train: part((index) => !test.has(index)), test: part((index) => test.has(index)), warnings };
  }
  if (groupBy !== undefined) {
    const advice = "Lower it, group by another column, or name a test_dataset.";
    throw specError("test_size", `holding out whole groups leaves nothing to train on. ${advice}`);
  }
  return holdOutEnds(
    part(() => true),
    size < 1 ? size : FALLBACK_SHARE,
  );
}

function holdOutEnds(texts: readonly Uint32Array[], share: number): DocumentSplit {
  const cutOf = ({ length }: Uint32Array): number => length - Math.ceil(share * length);
  const train = texts.map((text) => text.subarray(0, cutOf(text))).filter(({ length }) => length > 0);
  if (train.length === 0) throw specError("test_size", "there is too little text to hold any out. Add more, or set 0.");
  const warning =
    `There are too few documents to hold out whole ones, so the last ${formatPercent(share)} of each is held out. ` +
    "The perplexity on other documents may fall less.";
  return { train, test: texts.map((text) => text.subarray(cutOf(text))), warnings: [warning] };
}
