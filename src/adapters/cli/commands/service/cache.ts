import type { Command } from "commander";
import type { Context } from "../../context.ts";

export function addCacheCommands(program: Command, context: Context): void {
  program
    .command("cache")
    .description("manage the cache of models' replies")
    .command("clear")
    .description("forget every cached reply, so that evals and pipelines ask, and pay, again")
    .action(() =>
      context.connect(async ({ client, output }) => {
        const cleared = await client.clearCache();
        output.result(cleared, `Deleted ${cleared.deleted} cached ${cleared.deleted === 1 ? "reply" : "replies"}`);
      }),
    );
}
