import { extname } from "node:path";
import { type Command, Option } from "commander";
import { EVAL_FORMATS, evalFormatSchema } from "../../../../app/evaluation/results/export-formats.ts";
import { TunesmithError } from "../../../../domain/errors.ts";
import type { EvalFormat } from "../../../../domain/evaluation/exports/eval-report.ts";
import type { Context } from "../../context.ts";
import { saveWhole } from "../../local-files.ts";

const ENDINGS = Object.values(EVAL_FORMATS)
  .map(({ extension }) => `.${extension}`)
  .join(", ");

export function addEvalExportCommand(evals: Command, context: Context): void {
  evals
    .command("export")
    .description("write an eval run to a file")
    .argument("<id>", "an eval run, such as v001")
    .argument("<file>", `ending in one of ${ENDINGS}`)
    .addOption(new Option("--format <format>", "(default: by the file's extension)").choices(evalFormatSchema.options))
    .action((id: string, file: string, { format = formatOf(file) }: { format?: EvalFormat }) =>
      context.connect(async ({ client, output, terminal }) => {
        await saveWhole(file, client.exportEval(id, format, terminal.interrupted));
        output.result({ file, format }, `Wrote ${file}`);
      }),
    );
}

function formatOf(file: string): EvalFormat {
  const extension = extname(file).slice(1).toLowerCase();
  const format = evalFormatSchema.options.find((each) => EVAL_FORMATS[each].extension === extension);
  if (format) return format;
  throw new TunesmithError("invalid_request", `${file} ends in none of ${ENDINGS}. Rename it, or give --format.`);
}
