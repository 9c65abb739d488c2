import { spellingPattern, type Tokenizer, type Tokens } from "../../chat/tokens.ts";

/** A Unicode noncharacter. While a reply is parsed, it is inserted into plain text that looks like a control token. */
const BREAK = "\uFDD2";

/** Decodes sampled tokens and parses the text, in which any control token was sampled as that token. */
export type ReadSampledText = <Parsed extends object>(tokens: Tokens, parse: (text: string) => Parsed) => Parsed;

/** The control tokens in `spelledOut` also count when the model writes them as plain text. */
export function sampledTextReader(tokenizer: Tokenizer, spelledOut: readonly string[] = []): ReadSampledText {
  const controls = [...tokenizer.controlTokens].filter(([spelling]) => !spelledOut.includes(spelling));
  const controlIds = new Set(controls.map(([, id]) => id));
  const controlToken = spellingPattern(controls.map(([spelling]) => spelling));

  return (tokens, parse) => {
    const plain = (from: number, to: number): string =>
      tokenizer.decode(tokens.slice(from, to)).replace(controlToken, (typed) => typed.replace(/^./, `$&${BREAK}`));
    let text = "";
    let start = 0;
    for (const [i, token] of tokens.entries()) {
      if (!controlIds.has(token)) continue;
      text += plain(start, i) + tokenizer.decode([token]);
      start = i + 1;
    }
    return JSON.parse(JSON.stringify(parse(text + plain(start, tokens.length))).replaceAll(BREAK, ""));
  };
}
