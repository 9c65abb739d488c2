import type { Command } from "commander";
import { TRAINING_KINDS } from "../../../../domain/runs/kind-names.ts";
import type { Context } from "../../context.ts";
import { addListCommand, addRunCommands, runToResult } from "../../runs/life-cycle.ts";
import { readSpec } from "../../spec-file.ts";
import { withUploadOptions } from "../../upload-options.ts";
import { addDeleteCheckpointCommand } from "./delete-checkpoint.ts";
import { addRolloutsCommand } from "./rollouts.ts";

export function addTrainCommands(program: Command, context: Context): void {
  const train = program.command("train").description("fine-tune a model, and manage training runs");

  withUploadOptions(train.command("run"))
    .description("start a training run and wait for it; Ctrl-C cancels it")
    .argument("<config>", "a spec in YAML or JSON, whose `dataset` may be a local file")
    .argument("[overrides...]", "changes to the spec, such as epochs=3 columns.input=text")
    .option("--allow-stale", "train even on a pipeline's stale or partial output")
    .action(async (config: string, overrides: string[], { allowStale }: { allowStale?: true }) =>
      runToResult(
        context,
        TRAINING_KINDS,
        await readSpec(config, allowStale ? [...overrides, "allow_stale=true"] : overrides),
      ),
    );

  addListCommand(train, context, TRAINING_KINDS, "list the runs");
  addRunCommands(train, context);
  addDeleteCheckpointCommand(train, context);
  addRolloutsCommand(train, context);
}
