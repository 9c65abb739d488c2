import { escapeRegExp } from "../../../chat/tokens.ts";
import { parseJson } from "../../../text/json.ts";

/** What was read from a text, as JSON, and the offset after it. */
export interface JsonRead {
  readonly json: string;
  readonly end: number;
}

/** Deeper nesting is not read, so that no reply can overflow the stack. */
const MAX_DEPTH = 100;
const WORDS: Readonly<Record<string, string>> = { True: "true", False: "false", None: "null" };
const ESCAPES: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t", b: "\b", f: "\f" };

/** Matches a pattern at exactly this offset. */
export function matchAt(pattern: string, text: string, at: number): RegExpExecArray | null {
  const sticky = new RegExp(pattern, "ys");
  sticky.lastIndex = at;
  return sticky.exec(text);
}

/**
 * Reads values as chat templates print them: JSON, Python's literals and keyword arguments, or Gemma's objects, whose
 * keys are bare and whose strings lie between two `quoteToken`s. Numbers keep their digits.
 */
export class LiteralReader {
  constructor(
    private readonly text: string,
    private readonly quoteToken?: string,
  ) {}

  /** Reads `key: value` or `key=value` pairs up to the first text that is not one, and gives them as an object. */
  members(from: number, depth = 0): JsonRead {
    const { items, end } = this.list(from, (at) => {
      const bare = matchAt('[^\\s"\'<>:=,(){}[\\]][^\\n"<>:=,(){}[\\]]*', this.text, at)?.[0];
      const key = this.string(at) ?? (bare ? { json: JSON.stringify(bare.trim()), end: at + bare.length } : undefined);
      const colon = key && matchAt("\\s*[:=]\\s*", this.text, key.end)?.[0];
      const value = key && colon ? this.value(key.end + colon.length, depth + 1) : undefined;
      return value && { json: `${key?.json}: ${value.json}`, end: value.end };
    });
    const written = `{${this.text.slice(from, end)}}`;
    return { json: parseJson(written) === undefined ? `{${items.join(", ")}}` : written, end };
  }

  value(at: number, depth = 0): JsonRead | undefined {
    if (depth > MAX_DEPTH) return undefined;
    if (this.text[at] === "{") return this.closed(this.members(at + 1, depth), "\\}");
    if (this.text[at] === "[") {
      const { items, end } = this.list(at + 1, (item) => this.value(item, depth + 1));
      return this.closed({ json: `[${items.join(", ")}]`, end }, "\\]");
    }
    const word = matchAt("[\\w.+-]+", this.text, at)?.[0];
    if (!word) return this.string(at);
    const json = Object.hasOwn(WORDS, word) ? String(WORDS[word]) : word;
    return parseJson(json) === undefined ? undefined : { json, end: at + word.length };
  }

  private string(at: number): JsonRead | undefined {
    const token = escapeRegExp(this.quoteToken ?? "");
    const raw = token ? matchAt(`${token}(.*?)${token}`, this.text, at) : null;
    if (raw) return { json: JSON.stringify(raw[1]), end: at + raw[0].length };
    const quoted = matchAt(`"[^"\\\\]*(?:\\\\.[^"\\\\]*)*"|'[^'\\\\]*(?:\\\\.[^'\\\\]*)*'`, this.text, at)?.[0];
    if (!quoted) return undefined;
    const unescaped = quoted.slice(1, -1).replace(/\\(u[\da-f]{4}|x[\da-f]{2}|.)/gis, (written, code: string) => {
      if (code.length > 1) return String.fromCharCode(Number.parseInt(code.slice(1), 16));
      return ESCAPES[code] ?? ("\\\"'/".includes(code) ? code : written);
    });
    return { json: JSON.stringify(unescaped), end: at + quoted.length };
  }

  private list(from: number, read: (at: number) => JsonRead | undefined): { items: string[]; end: number } {
    const items: string[] = [];
    for (let end = from; ; ) {
      const gap = matchAt(items.length > 0 ? "\\s*,\\s*" : "\\s*", this.text, end);
      const item = gap && read(end + gap[0].length);
      if (!item) return { items, end };
      items.push(item.json);
      end = item.end;
    }
  }

  private closed({ json, end }: JsonRead, bracket: string): JsonRead | undefined {
    const close = matchAt(`\\s*${bracket}`, this.text, end);
    return close ? { json, end: end + close[0].length } : undefined;
  }
}
