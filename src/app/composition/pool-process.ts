/** The entry point of each process in the process pool. */

import { serveCalls } from "../../adapters/processes/serve-calls.ts";
import { FolderTokenizerLoader } from "../../adapters/tokenizers/folder-tokenizer-loader.ts";
import { callRunner } from "../process-pool/pooled-functions.ts";

export default serveCalls(callRunner(new FolderTokenizerLoader()));
