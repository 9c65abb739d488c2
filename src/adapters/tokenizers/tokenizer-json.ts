import { z } from "zod";

export const tokenizerJsonSchema = z.looseObject({
  model: z.looseObject({}),
  added_tokens: z
    .array(z.looseObject({ id: z.int(), content: z.string(), special: z.boolean().default(false) }))
    .default([]),
});
export type TokenizerJson = z.infer<typeof tokenizerJsonSchema>;

/** The part of the tokenizer library's API that is used, as its own types do not resolve under NodeNext. */
export interface TokenizerPipeline {
  normalizer: ((text: string) => string) | null;
  pre_tokenizer: ((text: string, options: unknown) => string[]) | null;
  model(words: string[]): string[];
  encode(text: string, options: { add_special_tokens: boolean }): { ids: (number | undefined)[] };
  decode(ids: number[], options: { clean_up_tokenization_spaces: boolean }): string;
  get_vocab(withAddedTokens: boolean): Map<string, number>;
  token_to_id(token: string): number | undefined;
  id_to_token(id: number): string | undefined;
}
