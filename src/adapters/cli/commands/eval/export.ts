import { type Command, Option } from "commander";
import { EVAL_FORMATS, evalFormatSchema } from "../../../../app/evaluation/results/export-formats.ts";
import type { EvalFormat } from "../../../../domain/evaluation/exports/eval-report.ts";
import type { Context } from "../../context.ts";
import { FileFormats } from "../../file-formats.ts";
import { saveWhole } from "../../local-files.ts";

const FORMATS = new FileFormats(evalFormatSchema.options, (format) => EVAL_FORMATS[format].extension);

export function addEvalExportCommand(evals: Command, context: Context): void {
  evals
    .command("export")
    .description("write an eval run to a file")
    .argument("<id>", "an eval run, such as v001")
    .argument("<file>", `ending in one of ${FORMATS.endings}`)
    .addOption(new Option("--format <format>", "(default: by the file's extension)").choices(evalFormatSchema.options))
    .action((id: string, file: string, { format = FORMATS.of(file) }: { format?: EvalFormat }) =>
      context.connect(async ({ client, output, terminal }) => {
        await saveWhole(file, client.exportEval(id, format, terminal.interrupted));
        output.result({ file, format }, `Wrote ${file}`);
      }),
    );
}
