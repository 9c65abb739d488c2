import { type Command, Option } from "commander";
import { stringify } from "yaml";
import type { LineageNode, LineageRequest } from "../../../domain/operations/lineage.ts";
import { formatCost } from "../../../domain/text/quantities.ts";
import { MODEL_ARGUMENT } from "../arguments.ts";
import type { CliContext } from "../context.ts";
import { table } from "../table.ts";
import type { AddModelRequest } from "./models-add.ts";

const GREETING = { messages: [{ role: "user", content: "Say hello in five words or fewer." }], max_tokens: 32 };

export function addModelCommands(program: Command, context: CliContext): void {
  const models = program.command("models").description("add, list, describe and try models");

  models
    .command("add")
    .description("write an entry under `models` in the config, and keep the file's comments")
    .argument("<name>", "what to call the model")
    .argument("<model>", "a folder or a Hub id, of a model or a PEFT adapter; provider:model; or a checkpoint")
    .argument("[settings...]", "other keys of the entry, as key=value, such as temperature=0 or revision=v2")
    .option("--base-model <model>", "the folder or Hub id that an adapter is applied to (default: the one it records)")
    .option("--provider <name>", "the provider, if the model is not given as provider:model")
    .option("--base-url <url>", "adds the provider, at this address")
    .option("--type <type>", "the new provider's type (default: openai, or the vendor that it is named after)")
    .option("--api-key-env <variable>", "the environment variable that holds the new provider's key")
    .option("--force", "replace an entry of the same name")
    .option("--no-check", "do not check that a local model can be loaded")
    .action(async (name: string, model: string, settings: string[], options: AddModelRequest) => {
      const { addModel } = await import("./models-add.ts");
      await addModel({ ...options, name, model, settings }, context);
    });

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
    .description("describe the model that a name refers to")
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

export function addCacheCommands(program: Command, context: CliContext): void {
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

export function addLineageCommand(program: Command, context: CliContext): void {
  program
    .command("lineage <name>")
    .description("trace a model or a dataset back through its runs, data, prompts and documents")
    .addOption(new Option("--type <type>", "needed only if both have that name").choices(["model", "dataset"]))
    .action((name: string, { type }: Pick<LineageRequest, "type">) =>
      context.connect(async ({ client, output }) => {
        const root = await client.lineage({ name, type });
        output.result(root, treeLines(root).join("\n"));
      }),
    );
}

function treeLines(node: LineageNode): string[] {
  const below = node.from.flatMap((source, i) => {
    const [branch, trunk] = i === node.from.length - 1 ? ["└─ ", "   "] : ["├─ ", "│  "];
    return treeLines(source).map((line, row) => (row === 0 ? branch : trunk) + line);
  });
  return [nodeLabel(node), ...below];
}

function nodeLabel({ type, name, role, facts, repeated }: LineageNode): string {
  const details = Object.entries(facts).flatMap(([key, value]) => (value === name ? [] : `${key}: ${value}`));
  return `${role ? `${role} ` : ""}${type} ${name}  (${repeated ? "see above" : details.join(", ")})`;
}
