import { catchTooLong, TextTooLongError, type Tokens } from "../chat/tokens.ts";
import { TunesmithError } from "../errors.ts";
import type { ModelChatFormat } from "../models/model-format.ts";

/** A prompt that no chat format is applied to, as text or as token ids. */
export type TextPrompt = string | Tokens;

export interface TokenizedPrompt {
  /** The tokens that the model reads. */
  readonly tokens: Tokens;
  /** How many of them were put before the prompt's own. */
  readonly added: number;
}

/**
 * The prompt is the model's whole input, so control tokens in its text count as such. A text gets the BOS token if its
 * tokenizer adds one, and an empty prompt gets the token that comes before a document.
 */
export function tokenizePrompts(
  { profile }: Pick<ModelChatFormat, "profile">,
  prompts: readonly TextPrompt[],
  limit: number,
): TokenizedPrompt[] {
  const { tokenizer, addsBos, bosId, eosIds } = profile;
  return prompts.map((prompt, index) => {
    const refusal = (fault: string): TunesmithError => {
      const message = `${prompts.length > 1 ? `prompt[${index}]` : "The prompt"} ${fault}`;
      return new TunesmithError("invalid_request", message, { faults: [{ where: "prompt", message }] });
    };
    const tooLong = (count: string): TunesmithError =>
      refusal(`has ${count} tokens, and the model's context holds ${limit}. Shorten it.`);

    const own = typeof prompt === "string" ? catchTooLong(() => tokenizer.encode(prompt)) : prompt;
    if (own instanceof TextTooLongError) throw tooLong(`at least ${own.fewestTokens}`);
    const needsBos = typeof prompt === "string" && addsBos && own[0] !== bosId;
    const first = own.length === 0 ? (bosId ?? eosIds[0]) : needsBos ? bosId : undefined;
    const tokens = first === undefined ? own : [first, ...own];
    if (tokens.length > limit) throw tooLong(String(tokens.length));
    const stray = own.find((token) => tokenizer.spellingOf(token) === undefined);
    if (stray !== undefined)
      throw refusal(`holds the token ${stray}, which this model lacks. Use the model's tokenizer.`);
    return { tokens, added: tokens.length - own.length };
  });
}
