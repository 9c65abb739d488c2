import type { Command } from "commander";
import { stringify } from "yaml";
import { formatCost } from "../../../../domain/text/quantities.ts";
import type { Context } from "../../context.ts";
import { table } from "../../table.ts";

export const MODEL_ARGUMENT = "a checkpoint such as e001-final, a name from the config, provider:model or a Hub id";

const GREETING = { messages: [{ role: "user", content: "Say hello in five words or fewer." }], max_tokens: 32 };

export function addModelCommands(program: Command, context: Context): void {
  const models = program.command("models").description("list, describe and try models");

  models
    .command("list")
    .description("list the config's models and every checkpoint")
    .action(() =>
      context.connect(async ({ client, output }) => {
        const all = await client.models();
        const rows = all.map(({ id, owned_by, source }) => [id, owned_by, source]);
        output.result(all, table([["NAME", "PROVIDER", "MODEL"], ...rows]));
      }),
    );

  models
    .command("show")
    .description("say what a name means")
    .argument("<model>", MODEL_ARGUMENT)
    .action((name: string) =>
      context.connect(async ({ client, output }) => {
        const model = await client.model(name);
        const { id, object: _, created: __, owned_by, ...details } = model;
        output.result(model, stringify({ name: id, provider: owned_by, ...details }).trimEnd());
      }),
    );

  models
    .command("test")
    .description("make one short call, to check a model's address, key and name")
    .argument("<model>", MODEL_ARGUMENT)
    .action((model: string) =>
      context.connect(async ({ client, output, terminal }) => {
        const started = performance.now();
        const answer = await client.chat({ model, ...GREETING }, terminal.interrupted);
        const latency_ms = Math.round(performance.now() - started);
        const { text, usage } = answer;
        const rows = [
          ["reply", JSON.stringify(text)],
          ["time", `${latency_ms} ms`],
          ["tokens", usage ? `${usage.prompt_tokens} in, ${usage.completion_tokens} out` : "unknown"],
          ["cost", formatCost(usage?.cost ?? null)],
        ];
        output.result({ model, ...answer, latency_ms }, `${model} answered.\n${table(rows)}`);
      }),
    );
}
