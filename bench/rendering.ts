import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { FolderTokenizerLoader } from "../src/adapters/tokenizers/folder-tokenizer-loader.ts";
import { createRenderer } from "../src/domain/models/renderers/renderers.ts";
import { toDatum } from "../src/domain/training/datum.ts";
import { cookbookPython } from "../test/reference/support/cookbook.ts";
import { tokenizerFolder } from "../test/reference/support/tokenizers.ts";
import { publicFile } from "./inputs.ts";
import { type BenchOptions, race } from "./race.ts";

const CHATS = 10_000;
const TOKENIZERS = { qwen3: "qwen3", llama3: "llama3", gpt_oss_no_sysprompt: "gptoss" };

/** From chats in memory to datums, on one thread. Each round has a fresh tokenizer, so that it starts with no memo. */
export async function renderChats(options: BenchOptions) {
  const chats = bankingChats();
  const python = await cookbookPython();
  for (const [renderer, tokenizer] of Object.entries(TOKENIZERS)) {
    const job = { renderer, folder: await tokenizerFolder(tokenizer), chats };
    await race(
      `Rendering ${CHATS} chats with ${renderer}`,
      {
        tunesmith: async () => figures(await render(job)),
        "tinker-cookbook": async () =>
          figures(await python.run(join(import.meta.dirname, "peers/cookbook_render.py"), job)),
      },
      options,
    );
  }
}

async function render({ renderer: name, folder, chats }) {
  const renderer = createRenderer(name, await new FolderTokenizerLoader().load(folder));
  const [wall, cpu] = [performance.now(), process.cpuUsage()];
  const datums = chats.map((messages) => toDatum(renderer.supervisedExample(messages, "all_assistant_messages")));
  const { user, system } = process.cpuUsage(cpu);
  return {
    seconds: (performance.now() - wall) / 1e3,
    cpuSeconds: (user + system) / 1e6,
    tokens: datums.reduce((sum, datum) => sum + datum.input.length, 0),
  };
}

const figures = ({ seconds, cpuSeconds, tokens }) => ({ "chats/s": CHATS / seconds, "CPU s": cpuSeconds, tokens });

/** A system prompt and one to three turns. Messages are numbered, so that only the system prompt ever repeats whole. */
function bankingChats() {
  const rows = parse(readFileSync(publicFile("banking77/train.csv")), { columns: true });
  let next = 0;
  const message = (role: string, sentences: number) => {
    const texts = Array.from({ length: sentences }, () => rows[(next++ * 7919) % rows.length].text);
    return { role, content: `${texts.join(" ")} (${next})` };
  };
  return Array.from({ length: CHATS }, (_, i) => [
    { role: "system", content: "You answer a bank's customers. Be brief and exact." },
    ...Array.from({ length: 1 + (i % 3) }, () => [message("user", 2), message("assistant", 4)]).flat(),
  ]);
}
