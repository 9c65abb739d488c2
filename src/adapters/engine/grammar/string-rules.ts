import { getOrCreate } from "../../../domain/collections.ts";
import type { JsonSchema } from "../../../domain/offloading.ts";
import type { LengthBounds } from "./json-string.ts";
import { type PatternNode, PatternReader, UnenforceablePattern } from "./read-pattern.ts";
import { STRING_FORMATS } from "./string-formats.ts";
import { StringPattern } from "./string-pattern.ts";

export interface StringRules extends LengthBounds {
  readonly pattern?: StringPattern;
}

/** The work that one string's patterns may take, and that all those of a request may. The rest are not enforced. */
const MAX_STEPS = { string: 500_000, request: 2_000_000 };

/** Turns the `pattern` and `format` keywords of a request's schemas into automata. */
export class StringRulesReader {
  private readonly steps = { string: 0, request: 0 };
  private readonly known = new Map<string, StringRules>();
  private readonly spend = (steps: number): void => {
    this.steps.string += steps;
    // Work that is refused is not done, so it does not count against the other strings.
    if (this.steps.string > MAX_STEPS.string || this.steps.request + steps > MAX_STEPS.request) {
      throw new UnenforceablePattern();
    }
    this.steps.request += steps;
  };
  private readonly patterns = new PatternReader(this.spend);

  /** The rules for a string of this length that fits all of `schemas`. */
  read(schemas: readonly JsonSchema[], bounds: LengthBounds): StringRules {
    const sources = schemas.flatMap(({ pattern }) => (typeof pattern === "string" ? pattern : []));
    const formats = schemas.flatMap(({ format }) => STRING_FORMATS.get(format) ?? []);
    const ofFormats = formats.map(({ pattern }) => `^(${pattern})$`);
    return getOrCreate(this.known, JSON.stringify([sources, ofFormats, bounds]), () => {
      const max = Math.min(bounds.max, ...formats.map(({ maxLength = Infinity }) => maxLength));
      const rules = this.matching([...ofFormats, ...sources], { ...bounds, max });
      // A schema may ask for a spelling of its format that is not a usual one.
      return formats.length === 0 || shortestString(rules) !== undefined ? rules : this.matching(sources, bounds);
    });
  }

  private matching(sources: readonly string[], bounds: LengthBounds): StringRules {
    this.steps.string = 0;
    const nodes = sources.flatMap((source): PatternNode | [] => ifEnforceable(() => this.patterns.read(source)) ?? []);
    if (nodes.length === 0) return bounds;
    return { ...bounds, pattern: ifEnforceable(() => new StringPattern(nodes, bounds.min, this.spend)) };
  }
}

function ifEnforceable<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof UnenforceablePattern) return undefined;
    throw error;
  }
}

/** A string that needs more characters counts as impossible. */
const MAX_MIN_LENGTH = 100_000;

/** The bytes of a short string that keeps to the rules, with its quotes. Undefined if there is none. */
export function shortestString({ min, max, pattern }: StringRules): string | undefined {
  if (min > Math.min(max, MAX_MIN_LENGTH)) return undefined;
  const text = pattern ? pattern.completion(0, min) : { symbols: "a".repeat(min), length: min };
  return text && text.length <= max ? `"${text.symbols}"` : undefined;
}
