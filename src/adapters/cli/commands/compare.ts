import { type Command, InvalidArgumentError, Option } from "commander";
import type { Comparison, ScoreFlip } from "../../../domain/evaluation/comparison/comparison.ts";
import { gate, type RegressionGateResult } from "../../../domain/evaluation/comparison/gate.ts";
import { flipTable } from "../../../domain/evaluation/comparison/markdown.ts";
import { differenceTables, scoreTable } from "../../../domain/evaluation/comparison/tables.ts";
import { MAX_PAGE_SIZE } from "../../../domain/page.ts";
import { repeated, wholeNumber } from "../arguments.ts";
import type { CliContext } from "../context.ts";
import { EXIT, ExitCodeError } from "../exit.ts";
import { saveAtomically } from "../local-files.ts";
import { table } from "../table.ts";

interface CompareOptions {
  readonly flips: number;
  readonly html?: string;
  readonly markdown?: string;
  readonly failOnRegression?: boolean;
  readonly alpha: number;
  readonly tolerance: number;
  readonly scorer?: string[];
}

const VERDICTS: Record<RegressionGateResult["verdict"], string> = {
  passed: "Passed: no regression was found.",
  regressed: "Regressed.",
  inconclusive: "Inconclusive: a regression could have been missed.",
};

export function addCompareCommand(program: Command, context: CliContext): void {
  // These options imply --fail-on-regression, because without it they would silently do nothing.
  const gateOption = (flags: string, description: string): Option =>
    new Option(flags, description).implies({ failOnRegression: true });

  program
    .command("compare")
    .description("compare two eval runs row by row, with a paired test")
    .argument("<baseline>", "an eval run, such as v001")
    .argument("<candidate>", "the eval run to judge against it")
    .option("--flips <count>", `changed rows to show, the worst first, up to ${MAX_PAGE_SIZE}`, wholeNumber, 10)
    .option("--html <file>", "also write the comparison as an HTML report")
    .option("--markdown <file>", "also write the comparison as Markdown")
    .option("--fail-on-regression", `exit with ${EXIT.regressed} if a score fell, or ${EXIT.inconclusive} if unsure`)
    .addOption(
      gateOption("--alpha <p>", "the largest p-value that counts; 1 for any drop").argParser(parsePValue).default(0.05),
    )
    .addOption(gateOption("--tolerance <drop>", "a drop that passes, such as 0.02").argParser(parseDecimal).default(0))
    .addOption(gateOption("--scorer <name>", "gate on this score only; can be repeated").argParser(repeated))
    .action((baseline: string, candidate: string, options: CompareOptions) =>
      context.connect(async ({ client, output, terminal: { interrupted } }) => {
        const pair = { baseline, candidate };
        const comparison = await client.compare(pair, interrupted);
        const limit = Math.min(options.flips, MAX_PAGE_SIZE);
        const flips = limit > 0 ? (await client.flips(pair, { limit }, interrupted)).data : [];
        if (options.html !== undefined) await saveAtomically(options.html, client.comparisonHtml(pair, interrupted));
        if (options.markdown !== undefined) {
          await saveAtomically(options.markdown, client.comparisonMarkdown(pair, interrupted));
        }
        const checked = options.failOnRegression
          ? gate(comparison, { ...options, scorers: options.scorer })
          : undefined;

        for (const warning of comparison.warnings) output.warn(warning);
        output.result({ ...comparison, flips, gate: checked }, formatComparison(comparison, flips, checked));
        if (checked && checked.verdict !== "passed") throw new ExitCodeError(EXIT[checked.verdict]);
      }),
    );
}

export function formatComparison(
  comparison: Comparison,
  flips: readonly ScoreFlip[],
  checked: RegressionGateResult | undefined,
): string {
  const sections = [
    table(scoreTable(comparison)),
    ...differenceTables(comparison).map(table),
    flips.length > 0 && table(flipTable(flips)),
    checked && [VERDICTS[checked.verdict], ...checked.reasons].join("\n  "),
  ];
  return sections.filter(Boolean).join("\n\n");
}

function parseDecimal(text: string): number {
  if (/^\d*\.?\d+(e-\d+)?$/i.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a number that is not negative, such as 0.02.");
}

function parsePValue(text: string): number {
  const value = parseDecimal(text);
  if (value > 0 && value <= 1) return value;
  throw new InvalidArgumentError("Give a number above 0 and at most 1, such as 0.05.");
}
