import { z } from "zod";
import { groupBy, isRecord } from "../../collections.ts";
import { JSON_TOKEN } from "../../data/datasets/exact-json.ts";
import { jsonIn, parseJson } from "../../text/json.ts";
import { MICRO_F1 } from "../matching/f1.ts";
import { FieldCounter, type FieldRules } from "../matching/fields.ts";
import type { Score } from "../score.ts";
import { bestScore, type ComparedTexts, pooledIfLong } from "./long-texts.ts";
import { defineScorer, scorerOptions } from "./scorer.ts";

function fieldOptions(ordered: boolean) {
  return {
    case_sensitive: z.boolean().default(true).describe("Whether the letter case of values matters"),
    ordered_lists: z.boolean().default(ordered).describe("Compare the items of a list by position"),
  };
}

/** Compares a reply's JSON with the target's, field by field. */
export const json = defineScorer({
  options: scorerOptions("json", fieldOptions(false)),
  needsTarget: () => true,
  corpus: MICRO_F1,
  create: pooledIfLong<FieldRules>(gradeJson),
});

export function gradeJson(rules: FieldRules, { output, targets }: ComparedTexts): Score {
  const wanted = targets.map(readJson).filter((target) => target !== undefined);
  if (wanted.length === 0) return { value: null, reason: "The target is not JSON." };
  const given = readJson(output);
  const best = bestScore(
    wanted.map((target) => {
      const fields = new FieldCounter(rules);
      fields.compare(given, target, "");
      // Where the target has no field to miss, an unreadable reply counts as one wrong field. Else it would be right.
      if (given === undefined && fields.score().value === 1) {
        fields.add("(not JSON)", { matched: 0, given: 1, wanted: 0 });
      }
      return fields.score();
    }),
  );
  return given === undefined ? { ...best, extracted: null, reason: "The reply is not JSON." } : best;
}

/** Compares the calls that a reply makes with those that the row expects. A call's name and each argument is a field. */
export const toolCalls = defineScorer({
  options: scorerOptions("tool_calls", fieldOptions(true)),
  needsTarget: () => true,
  readsToolCalls: true,
  corpus: MICRO_F1,
  create: pooledIfLong<FieldRules>(gradeToolCalls),
});

export function gradeToolCalls(rules: FieldRules, { output, targets, tool_calls, target_calls }: ComparedTexts): Score {
  // Where the row has real calls, so must the reply: a program would not act on a call that is only written as text.
  const given = callsIn(tool_calls?.length || target_calls?.length ? tool_calls : readJson(output));
  return bestScore(
    targets.map((target) => {
      const wanted = callsIn(readJson(target));
      const fields = new FieldCounter(rules);
      for (const name of new Set([...wanted.keys(), ...given.keys()])) {
        const [made, expected] = [given.get(name) ?? [], wanted.get(name) ?? []];
        const matched = Math.min(made.length, expected.length);
        fields.add(name, { matched, given: made.length, wanted: expected.length });
        fields.compareInAnyOrder(made, expected, name);
      }
      return fields.score();
    }),
  );
}

/** The arguments of each call, by the tool's name. Reads one call or a list, in OpenAI's form or as bare functions. */
function callsIn(value: unknown): Map<string, unknown[]> {
  const list = isRecord(value) && "tool_calls" in value ? value.tool_calls : value;
  const calls = [list].flat().flatMap((item: unknown) => {
    const call = isRecord(item) && isRecord(item.function) ? item.function : item;
    if (!isRecord(call) || typeof call.name !== "string") return [];
    const written = call.arguments ?? call.parameters ?? call.args ?? call.input;
    // Arguments that are not valid JSON stay as text, which counts as one wrong field.
    return [{ name: call.name, args: typeof written === "string" ? (parseKeepingIds(written) ?? written) : written }];
  });
  const byName = groupBy(calls, ({ name }) => name);
  return new Map(Array.from(byName, ([name, named]) => [name, named.map(({ args }) => args)]));
}

/** The value of the JSON in a text, or undefined if there is none. */
function readJson(text: string): unknown {
  return parseKeepingIds(jsonIn(text) ?? "");
}

/** Reads an integer that is too long for a float as text, as an upload does, so that two long ids do not match. */
function parseKeepingIds(text: string): unknown {
  if (!/\d{16}/.test(text)) return parseJson(text);
  const isTooLong = (token: string): boolean => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  return parseJson(text.replace(JSON_TOKEN, (token) => (isTooLong(token) ? `"${token}"` : token)));
}
