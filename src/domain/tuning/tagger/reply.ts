import { z } from "zod";
import { groupBy } from "../../collections.ts";
import type { Prediction } from "../predictor.ts";
import { chooseLabel, type FoundValue } from "./decode.ts";

/** JSON text. Where it is optional, leaving it out means that the key is left out of the reply. */
const json = z.string().optional();

const constantSchema = z.object({ kind: z.literal("constant"), json });
/**
 * `field` is a position among the tagged fields. If no span is found, `classifier` may give a value that the text only
 * implies. Failing that, `empty` is written.
 */
const spanSchema = z.object({ kind: z.literal("span"), field: z.int(), classifier: z.int().optional(), empty: json });
const itemEntriesSchema = z.array(z.tuple([z.string(), z.discriminatedUnion("kind", [constantSchema, spanSchema])]));
const leafSchema = z.discriminatedUnion("kind", [
  constantSchema,
  spanSchema,
  z.object({ kind: z.literal("spans"), field: z.int(), repeats: z.boolean(), empty: json }),
  /** A list of objects. Each variant is one sort of item, such as the entities of one type. */
  z.object({ kind: z.literal("items"), variants: z.array(itemEntriesSchema), repeats: z.boolean(), empty: json }),
  /** The classifier's labels are JSON texts, and `ABSENT`. */
  z.object({ kind: z.literal("label"), classifier: z.int(), empty: json }),
  z.object({ kind: z.literal("labels"), classifier: z.int(), empty: json }),
]);

export type ItemEntries = z.infer<typeof itemEntriesSchema>;

/** Says where each part of a reply comes from. */
export type Template =
  z.infer<typeof leafSchema> | { kind: "object"; entries: [string, Template][]; empty?: string | undefined };

export const templateSchema: z.ZodType<Template> = z.lazy(() =>
  z.union([
    leafSchema,
    z.object({ kind: z.literal("object"), entries: z.array(z.tuple([z.string(), templateSchema])), empty: json }),
  ]),
);

const EMPTY_JSON = new Set([undefined, "null", '""', "[]", "{}"]);

export interface Findings {
  /** Each tagged field's values, in the order of the text. */
  readonly values: readonly (readonly FoundValue[])[];
  /** Each classifier's prediction. */
  readonly labels: readonly Prediction[];
}

/** Fills in a template. It writes text rather than an object, which would move keys such as "2" to the front. */
export function writeReply(template: Template, findings: Findings): string {
  return write(template, findings).json ?? "{}";
}

interface Written {
  readonly json: string | undefined;
  readonly isEmpty: boolean;
}

function write(template: Template, findings: Findings): Written {
  const written = (json: string | undefined): Written => ({ json, isEmpty: EMPTY_JSON.has(json) });
  const list = (items: readonly string[], repeats: boolean, empty: string | undefined): Written =>
    written(items.length > 0 ? `[${(repeats ? items : [...new Set(items)]).join(",")}]` : empty);
  switch (template.kind) {
    case "constant":
      return written(template.json);
    case "span": {
      const [value] = findings.values[template.field] ?? [];
      const label = template.classifier === undefined ? undefined : chooseLabel(findings.labels[template.classifier]);
      return written((value?.isGuess ? undefined : value?.json) ?? label ?? value?.json ?? template.empty);
    }
    case "spans": {
      const items = findings.values[template.field]?.map((value) => value.json) ?? [];
      return list(items, template.repeats, template.empty);
    }
    case "items": {
      const items = likeliestVariants(template.variants, findings).flatMap(itemsOf);
      const ordered = items.sort((a, b) => a.first - b.first).map((item) => item.json);
      return list(ordered, template.repeats, template.empty);
    }
    case "label":
      return written(chooseLabel(findings.labels[template.classifier]) ?? template.empty);
    case "labels":
      return list(JSON.parse(findings.labels[template.classifier]?.text ?? "[]") as string[], false, template.empty);
    case "object": {
      const parts = template.entries.map(([key, part]) => ({ key, ...write(part, findings) }));
      const isEmpty = parts.every((part) => part.isEmpty);
      return { json: isEmpty ? template.empty : objectJson(parts), isEmpty };
    }
  }
}

function objectJson(parts: readonly { key: string; json: string | undefined }[]): string {
  const entries = parts.flatMap(({ key, json }) => (json === undefined ? [] : `${JSON.stringify(key)}:${json}`));
  return `{${entries.join(",")}}`;
}

interface VariantValues {
  readonly entries: ItemEntries;
  /** In the order of the text. */
  readonly found: readonly { readonly key: string; readonly value: FoundValue }[];
}

/** Gives each variant its values. A span that several variants find for the same key goes to the likeliest. */
function likeliestVariants(variants: readonly ItemEntries[], { values }: Findings): VariantValues[] {
  const all = variants.flatMap((entries) =>
    entries.flatMap(([key, part]) =>
      part.kind === "span" ? (values[part.field] ?? []).map((value) => ({ entries, key, value })) : [],
    ),
  );
  all.sort((a, b) => a.value.probability - b.value.probability);
  const byPlace = new Map(all.map((one) => [`${one.value.first} ${one.value.last} ${one.key}`, one]));
  const kept = [...byPlace.values()].sort((a, b) => a.value.first - b.value.first);
  return Array.from(
    groupBy(kept, ({ entries }) => entries),
    ([entries, found]) => ({ entries, found }),
  );
}

/** Starts a new item whenever a key comes again. */
function itemsOf({ entries, found }: VariantValues): { first: number; json: string }[] {
  const items: { first: number; byKey: Map<string, string> }[] = [];
  for (const { key, value } of found) {
    if (items.at(-1)?.byKey.has(key) ?? true) items.push({ first: value.first, byKey: new Map() });
    items.at(-1)?.byKey.set(key, value.json);
  }
  return items.map(({ first, byKey }) => ({
    first,
    json: objectJson(
      entries.map(([key, part]) => ({ key, json: part.kind === "span" ? (byKey.get(key) ?? part.empty) : part.json })),
    ),
  }));
}
