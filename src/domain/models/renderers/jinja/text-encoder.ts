import { sharedPrefixLength, spellingPattern, type Tokenizer, type Tokens } from "../../../chat/tokens.ts";

interface EncodedText {
  readonly tokens: Tokens;
  /** The index of the token that holds the character at `offset`. */
  tokenAt(offset: number): number;
}

interface EncodedSection {
  readonly offset: number;
  readonly text: string;
  readonly tokens: Tokens;
}

/**
 * Creates an encoder for a prompt and its continuation. The tokens are those of the joined text, except that no token
 * spans the join, because a model can only append tokens to its prompt.
 */
export function textEncoder(tokenizer: Tokenizer): (prompt: string, continuation?: string) => EncodedText {
  const controlToken = spellingPattern(tokenizer.controlTokens.keys());

  /** Splits a text at its control tokens. No token merges across one, so the sections can be encoded separately. */
  function sectionsOf(text: string, offset: number): EncodedSection[] {
    // `matchAll` would copy the pattern on every call.
    const starts = [0];
    controlToken.lastIndex = 0;
    for (let match = controlToken.exec(text); match; match = controlToken.exec(text)) starts.push(match.index);
    return starts.map((start, i) => {
      const section = text.slice(start, starts[i + 1]);
      return { offset: offset + start, text: section, tokens: tokenizer.encode(section) };
    });
  }

  /** Encodes text after its context. Encoded alone, the text would get SentencePiece's leading space. */
  function encodeAfter(context: EncodedSection | undefined, text: string): Tokens {
    if (!context) return tokenizer.encode(text);
    const joined = tokenizer.encode(context.text + text);
    const keepsContext = sharedPrefixLength(joined, context.tokens) === context.tokens.length;
    return keepsContext ? joined.slice(context.tokens.length) : tokenizer.encode(text);
  }

  return (prompt, continuation = "") => {
    const sections = sectionsOf(prompt, 0);
    const firstControl = continuation.search(controlToken);
    const opening = firstControl < 0 ? continuation : continuation.slice(0, firstControl);
    sections.push(
      { offset: prompt.length, text: opening, tokens: encodeAfter(sections.at(-1), opening) },
      ...sectionsOf(continuation.slice(opening.length), prompt.length + opening.length),
    );
    // This is a loop because flatMap was slow enough to show in a profile of rendering.
    const tokens: number[] = [];
    for (const section of sections) for (const token of section.tokens) tokens.push(token);
    return {
      tokens,
      tokenAt(offset) {
        let index = 0;
        for (const section of sections) {
          if (offset < section.offset + section.text.length) {
            if (offset === section.offset) return index;
            const before = section.text.slice(0, offset - section.offset);
            return index + sharedPrefixLength(tokenizer.encode(before), section.tokens);
          }
          index += section.tokens.length;
        }
        return index;
      },
    };
  };
}
