import type { Command } from "commander";
import { TunesmithError } from "../../../../domain/errors.ts";
import { runOfCheckpoint } from "../../../../domain/runs/checkpoint.ts";
import type { Context } from "../../context.ts";

export function addDeleteCheckpointCommand(train: Command, context: Context): void {
  train
    .command("delete-checkpoint")
    .description("delete one checkpoint that nothing uses, for good")
    .argument("<model>", "its name as a model, such as e001-000020")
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
}
