/** The entry point of an embedding model's process. It answers each list of texts with one `Reply`. */
import { messageOf } from "../../../domain/errors.ts";
import type { EmbeddingResult } from "../../../ports/embedder.ts";
import { exitWithParent } from "../../shared/child-process.ts";
import { type Encoder, loadEncoder } from "./encoder.ts";

export type Reply = EmbeddingResult | { readonly failure: string };

const [folder = "", threads] = process.argv.slice(2);
let encoder: Encoder | undefined;

exitWithParent("tunesmith-embedder");
process.on("message", async (texts: string[]) => process.send?.(await answer(texts), () => {}));

async function answer(texts: readonly string[]): Promise<Reply> {
  try {
    encoder ??= await loadEncoder(folder, Number(threads));
    return await encoder(texts);
  } catch (error) {
    return { failure: messageOf(error) };
  }
}
