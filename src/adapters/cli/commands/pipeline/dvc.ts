import { existsSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import { Readable } from "node:stream";
import type { Command } from "commander";
import { summarise } from "../../../../domain/data/pipelines/staleness.ts";
import { messageOf, TunesmithError } from "../../../../domain/errors.ts";
import { decodeText } from "../../../../domain/text/decode.ts";
import type { Context } from "../../context.ts";
import { saveWhole } from "../../local-files.ts";
import { withStages } from "./dvc-file.ts";
import { dvcStages } from "./dvc-stages.ts";

export function addPipelineDvcCommand(pipeline: Command, context: Context): void {
  pipeline
    .command("dvc")
    .description("write a stage for each of the project's pipelines to dvc.yaml, beside any of your own")
    .option("--folder <folder>", "where the stages export their datasets, within the project", "exports")
    .option("--command <command>", "how the stages start this program", "tunesmith")
    .action(({ folder, command }: { folder: string; command: string }, typed: Command) =>
      context.connect(async ({ client, output }) => {
        const pipelines = (await client.pipelineStatus()).filter(({ file }) => file !== null);
        if (pipelines.length === 0) throw new TunesmithError("not_found", "The project has no files in pipelines/.");
        const broken = pipelines.find(({ depends_on }) => depends_on === null);
        if (broken) {
          const message = `dvc.yaml was left as it is, since ${broken.name} cannot run: ${summarise(broken.reasons)}`;
          throw new TunesmithError("invalid_spec", message);
        }

        // DVC runs a stage in the folder of dvc.yaml.
        const { projectDir } = context;
        const { server, config, dataDir } = typed.optsWithGlobals<Record<string, string | undefined>>();
        const flags = [
          ...(server ? ["--server", server] : []),
          ...(config ? ["--config", basename(config)] : []),
          ...(dataDir ? ["--data-dir", relative(projectDir, dataDir) || "."] : []),
        ];
        const configFile = basename(config ?? "tunesmith.yaml");
        const stages = dvcStages(pipelines, { command, flags, folder, configFile });
        const file = join(projectDir, "dvc.yaml");
        await saveWhole(file, Readable.from([withStages(await textOf(file), stages)]));
        await mkdir(join(projectDir, folder), { recursive: true });
        const names = [...stages.keys()];
        output.result({ file, stages: names }, `Wrote ${names.join(", ")} to ${relative(".", file)}. Run: dvc repro`);
      }),
    );
}

async function textOf(file: string): Promise<string> {
  try {
    return existsSync(file) ? decodeText(await readFile(file)) : "";
  } catch (cause) {
    throw new TunesmithError("invalid_request", `Cannot read ${file}: ${messageOf(cause)}`, { cause });
  }
}
