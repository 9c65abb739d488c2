import type { Command } from "commander";
import { applyOverrides } from "../../../app/config/overrides.ts";
import { type Message, textOf } from "../../../domain/chat/message.ts";
import { groupBy } from "../../../domain/collections.ts";
import { TunesmithError } from "../../../domain/errors.ts";
import { collect } from "../../../domain/page.ts";
import { runOfCheckpoint } from "../../../domain/runs/checkpoint.ts";
import { TRAINING_KINDS } from "../../../domain/runs/kind-names.ts";
import type { RolloutSample } from "../../../domain/training/rl/rollout-sample.ts";
import { DEFAULT_BASE_MODEL } from "../../../domain/tuning/tune-spec.ts";
import { withUploadOptions } from "../arguments.ts";
import type { CliContext } from "../context.ts";
import { isFolder } from "../document-folder.ts";
import { localFilePath } from "../local-files.ts";
import { addListCommand, addRunCommands, runToResult } from "../runs/commands.ts";
import { type RawSpec, readEvals, readSpec, type SpecFile } from "../spec-file.ts";
import { table } from "../table.ts";

export function addTrainCommands(program: Command, context: CliContext): void {
  const train = program.command("train").description("fine-tune a model, and manage training runs");

  withUploadOptions(train.command("run"))
    .description("start a training run and wait for it; Ctrl-C cancels it")
    .argument("<config>", "a spec in YAML or JSON, whose `dataset` may be a local file; or a folder of documents")
    .argument("[overrides...]", "changes to the spec, such as epochs=3 columns.input=text")
    .option("--allow-stale", "train even on a pipeline's stale or partial output")
    .action(async (config: string, given: string[], { allowStale }: { allowStale?: true }) => {
      const overrides = allowStale ? [...given, "allow_stale=true"] : given;
      const file = await (isFolder(config) ? specForFolder(config, overrides) : readSpec(config, overrides));
      await runToResult(context, TRAINING_KINDS, file);
    });

  addListCommand(train, context, TRAINING_KINDS, "list the runs");
  addRunCommands(train, context);

  train
    .command("delete-checkpoint")
    .description("delete one checkpoint that nothing uses, for good")
    .argument("<model>", "the checkpoint's name, such as e001-000020")
    .action((model: string) => {
      const id = runOfCheckpoint(model);
      if (!id || id === model) {
        const advice = "Name one such as e001-000020. `tunesmith train show e001` lists them.";
        throw new TunesmithError("invalid_request", `"${model}" is not a checkpoint's name. ${advice}`);
      }
      return context.connect(async ({ client, output }) => {
        await client.deleteCheckpoint(id, model.slice(id.length + 1));
        output.result({ model, deleted: true }, `Deleted ${model}`);
      });
    });

  train
    .command("rollouts")
    .description("show what the model wrote in one step of a grpo or distill run, and what it earned")
    .argument("<id>")
    .argument("[step]", "from 0; by default the latest")
    .option("--full", "print every chat whole")
    .action((id: string, chosen: string | undefined, { full = false }) =>
      context.connect(async ({ client, output }) => {
        const { stage, done } = (await client.run(id)).progress;
        const step = chosen ?? (stage === "training" ? Math.max(0, done - 1) : 0);
        const rollouts = await collect(client.rollouts(id, step));
        const groups = [...groupBy(rollouts, ({ group }) => group).values()];
        const sections = full ? rollouts.map(formatChat) : groups.map(formatGroup);
        output.result(rollouts, sections.join("\n\n") || `${id} has no rollouts at step ${step}.`);
      }),
    );
}

/** The spec that learns a folder's documents as raw text, and measures a tenth of them before and after. */
async function specForFolder(folder: string, overrides: readonly string[]): Promise<SpecFile> {
  const defaults = { base_model: DEFAULT_BASE_MODEL, dataset: folder, columns: { text: "text" }, eval_every: 0 };
  const spec: RawSpec = applyOverrides(defaults, overrides);
  if (spec.dataset !== folder) {
    const message = `The folder ${folder} is the dataset. Leave out dataset=, or name a spec in place of the folder.`;
    throw new TunesmithError("invalid_request", message);
  }
  if (spec.test_dataset === undefined) spec.test_size ??= 0.1;
  const { test_dataset: test, evals } = spec;
  return {
    spec,
    datasetFile: folder,
    testFile: typeof test === "string" && isFolder(test) ? test : localFilePath(test, "."),
    evals: Array.isArray(evals) ? await readEvals(evals, ".") : undefined,
  };
}

function formatGroup(group: readonly RolloutSample[]): string {
  const [{ step, row_id, messages, target }] = group as [RolloutSample];
  const prompt = (messages as Message[]).find(({ role }) => role === "user");
  const rows = group.map(({ reward, advantage, tokens, truncated, output, error }) => [
    reward?.toFixed(3),
    advantage?.toFixed(3),
    truncated ? `${tokens} (cut)` : tokens,
    error ?? output,
  ]);
  const heading = [`step ${step}, row ${row_id}:`, prompt && textOf(prompt), target === null ? "" : `-> ${target}`];
  return `${table([heading])}\n${table([["REWARD", "ADVANTAGE", "TOKENS", "REPLY"], ...rows])}`;
}

function formatChat({ step, row_id, reward, rewards, error, messages }: RolloutSample): string {
  const lines = (messages as Message[]).map((message) => {
    const calls = message.tool_calls?.map((call) => `${call.function.name}(${call.function.arguments})`) ?? [];
    return [`${message.role}:`, textOf(message), ...calls].filter(Boolean).join(" ");
  });
  const earned = reward === null ? (error ?? "no reward") : `reward ${reward} ${JSON.stringify(rewards)}`;
  return [`step ${step}, row ${row_id}: ${earned}`, ...lines].join("\n");
}
