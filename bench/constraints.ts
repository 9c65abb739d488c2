import { ConstrainedReply } from "../src/adapters/engine/grammar/constrained-reply.ts";
import { replyGrammar } from "../src/adapters/engine/grammar/reply-grammar.ts";
import { Vocabulary } from "../src/adapters/engine/grammar/vocabulary.ts";
import { SCHEMAS } from "../test/support/json-schemas.ts";
import { realModel } from "../test/support/real-models.ts";
import type { BenchOptions } from "./race.ts";

const QWEN3_OUTPUT_WIDTH = 151_936;

/** The CPU time that a constraint adds to a token, on Qwen3's vocabulary. No model runs. */
export async function constraintCost({ rounds }: BenchOptions) {
  const { tokenizer } = realModel("qwen3");
  const stop = tokenizer.controlTokens.get("<|im_end|>");
  let vocabulary: Vocabulary;
  const indexing = cpuMs(() => {
    vocabulary = new Vocabulary(tokenizer, QWEN3_OUTPUT_WIDTH);
  });
  console.log(`\nIndexing Qwen3's vocabulary: ${indexing.toFixed(0)} ms`);

  const replies = Object.values(SCHEMAS).flatMap(({ schema, values }) =>
    values.map((value) => ({ schema, tokens: [...tokenizer.encode(JSON.stringify(value)), stop] })),
  );
  const count = rounds * replies.reduce((sum, { tokens }) => sum + tokens.length, 0);
  for (const isMasked of [false, true]) {
    const total = cpuMs(() => {
      for (const { schema, tokens } of Array(rounds).fill(replies).flat()) {
        const grammar = replyGrammar({ type: "json", schema }, { stop: [stop], maxTokens: 256 }, vocabulary);
        const reply = new ConstrainedReply(grammar, 256);
        // The last id is past the tokenizer's, so preferring it makes the constraint compute a mask.
        for (const token of tokens)
          reply.write(isMasked ? QWEN3_OUTPUT_WIDTH - 1 : token, (allowed) => allowed.indexOf(token));
      }
    });
    console.log(`A token that ${isMasked ? "needs a mask" : "the grammar allows"}: ${(total / count).toFixed(3)} ms`);
  }
}

function cpuMs(work: () => void): number {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000;
}
