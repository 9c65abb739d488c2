/** Reads a regular expression into a nondeterministic automaton, by Thompson's construction. */
import { range } from "../../../domain/collections.ts";

/** Sorted ranges of code points, each from its first to its last. */
export type CharacterSet = readonly (readonly [first: number, last: number])[];

/** A node reads one of `characters`, or else reads nothing, and may then be passed only at its `anchor`. */
export interface PatternNode {
  readonly id: number;
  readonly characters?: CharacterSet;
  readonly anchor?: "^" | "$";
  /** Empty for the node at which the pattern has matched. */
  readonly next: PatternNode[];
}

/** Thrown for a pattern that decoding cannot enforce, or that would take too much work. */
export class UnenforceablePattern extends Error {}

export const LAST_CODE_POINT = 0x10ffff;
const ANY: CharacterSet = [[0, LAST_CODE_POINT]];
const MAX_PATTERN_LENGTH = 2000;

/** One character, an escape or a class. Backreferences and word boundaries are left out. */
const ATOM =
  /\[(?:\\.|[^\]\\])*\]|\\[pPu]\{[^}]*\}|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u.{4}|\\x..|\\c.|\\[^bBk1-9]|[^\\(]/suy;
/** The start of a group that is not a lookahead or a lookbehind. */
const GROUP = /\((?!\?)|\(\?:|\(\?<[^=!>][^>]*>/y;
const QUANTIFIER = /(?:([*+?])|\{(\d+)(,?)(\d*)\})\??/y;
/** An atom without any of these can match only ASCII. */
const BEYOND_ASCII = /[^ -~]|^\.|^\[\^|\\[DWsSpPux]/;
/** The steps that are counted for trying an atom on every code point. */
const UNICODE_STEPS = 50_000;

/** Builds the nodes for a part of a pattern, given the node that follows it. */
type Part = (next: PatternNode) => PatternNode;

/** Reads the patterns of one request. `spend` is told of the work, and throws if it is too much. */
export class PatternReader {
  private readonly sets = new Map<string, CharacterSet>();
  private nodes = 0;
  private source = "";
  private at = 0;

  constructor(private readonly spend: (steps: number) => void) {}

  /** As in JSON Schema, a pattern may match anywhere in a text, unless it has anchors. */
  read(source: string): PatternNode {
    if (source.length > MAX_PATTERN_LENGTH || !isValid(source)) throw new UnenforceablePattern();
    [this.source, this.at] = [source, 0];
    const anything = this.repeat((next) => this.node([next], { characters: ANY }), 0, Infinity);
    return anything(this.alternatives()(anything(this.node([]))));
  }

  private alternatives(): Part {
    const branches = [this.sequence()];
    while (this.take(/\|/y)) branches.push(this.sequence());
    return (next) => this.node(branches.map((branch) => branch(next)));
  }

  private sequence(): Part {
    const parts: Part[] = [];
    while (!"|)".includes(this.source[this.at] ?? "|")) parts.push(this.quantified(this.term()));
    return (next) => parts.reduceRight((rest, part) => part(rest), next);
  }

  private term(): Part {
    const anchor = this.take(/[$^]/y)?.[0] as PatternNode["anchor"];
    if (anchor) return (next) => this.node([next], { anchor });
    if (this.take(GROUP)) {
      const group = this.alternatives();
      this.take(/\)/y);
      return group;
    }
    const atom = this.take(ATOM)?.[0];
    if (atom === undefined) throw new UnenforceablePattern();
    const characters = this.charactersOf(atom);
    return (next) => this.node([next], { characters });
  }

  private quantified(part: Part): Part {
    const [found, sign, min, comma, max] = this.take(QUANTIFIER) ?? [];
    if (!found) return part;
    if (sign) return this.repeat(part, sign === "+" ? 1 : 0, sign === "?" ? 1 : Infinity);
    return this.repeat(part, Number(min), comma ? Number(max || Infinity) : Number(min));
  }

  private repeat(part: Part, min: number, max: number): Part {
    return (next) => {
      let rest = this.node([next]);
      if (max === Infinity) rest.next.push(part(rest));
      else for (let count = min; count < max; count++) rest = this.node([part(rest), next]);
      for (let count = 0; count < min; count++) rest = part(rest);
      return rest;
    };
  }

  /** Asks JavaScript which characters an atom matches, so that classes and escapes mean what they do to a validator. */
  private charactersOf(atom: string): CharacterSet {
    const known = this.sets.get(atom);
    if (known) return known;
    const isOneCharacter = atom !== "." && [...atom].length === 1;
    const isWide = !isOneCharacter && BEYOND_ASCII.test(atom);
    this.spend(isWide ? UNICODE_STEPS : 1);
    const candidates = isOneCharacter ? atom : isWide ? everyCharacter() : String.fromCharCode(...range(0x80));
    const set = Array.from(candidates.matchAll(new RegExp(`(?:${atom}){1,65536}`, "gu")), ([run]) => {
      const last = [...run.slice(-2)].at(-1)!;
      return [run.codePointAt(0)!, last.codePointAt(0)!] as const;
    });
    this.sets.set(atom, set);
    return set;
  }

  private node(next: PatternNode[], kind?: Pick<PatternNode, "characters" | "anchor">): PatternNode {
    this.spend(10);
    return { id: this.nodes++, next, ...kind };
  }

  private take(token: RegExp): RegExpExecArray | null {
    token.lastIndex = this.at;
    const match = token.exec(this.source);
    if (match) this.at = token.lastIndex;
    return match;
  }
}

function isValid(source: string): boolean {
  try {
    return Boolean(new RegExp(source, "u"));
  } catch {
    return false;
  }
}

export const SURROGATES = { first: 0xd800, last: 0xdfff };
let allCharacters: string | undefined;

/** Every code point but the surrogates, in order. */
function everyCharacter(): string {
  const BLOCK = 0x800;
  allCharacters ??= range((LAST_CODE_POINT + 1) / BLOCK)
    .filter((block) => block * BLOCK !== SURROGATES.first)
    .map((block) => String.fromCodePoint(...range(BLOCK).map((i) => block * BLOCK + i)))
    .join("");
  return allCharacters;
}
