/** The entry point of an embedding model's child process, which answers each list of texts with one message. */
import { messageOf } from "../../../domain/errors.ts";
import type { EmbeddingResult } from "../../../ports/embedder.ts";
import { exitWithParent } from "../../shared/child-process.ts";
import { loadEncoder, type SentenceEncoder } from "./encoder.ts";

export type EmbedderReply = EmbeddingResult | { readonly failure: string };

const [folder = "", threads] = process.argv.slice(2);
let encoder: SentenceEncoder | undefined;

exitWithParent("tunesmith-embedder");
process.on("message", async (texts: string[]) => process.send?.(await answer(texts), () => {}));

async function answer(texts: readonly string[]): Promise<EmbedderReply> {
  try {
    encoder ??= await loadEncoder(folder, Number(threads));
    return await encoder(texts);
  } catch (error) {
    return { failure: messageOf(error) };
  }
}
