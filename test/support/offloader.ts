import { FolderTokenizerLoader } from "../../src/adapters/tokenizers/folder-tokenizer-loader.ts";
import { ProcessOffloader } from "../../src/app/process-pool/offloader.ts";
import { callRunner } from "../../src/app/process-pool/pooled-functions.ts";

/** Runs pooled functions in this process, under the same time limits. */
export const offloader = new ProcessOffloader({ run: callRunner(new FolderTokenizerLoader()) });

/** A format that has no folder, so that all its work is done in place. */
export function inPlace(format) {
  return { ...format, run: async (work, ...args) => work(format, ...args) };
}
