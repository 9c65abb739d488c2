import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import type { Command } from "commander";
import { hasCode, messageOf } from "../../../domain/errors.ts";
import type { EvalSample } from "../../../domain/evaluation/sample.ts";
import { collect } from "../../../domain/page.ts";
import type { ScoreSummary } from "../../../domain/runs/results.ts";
import type { CliContext, ServerConnection } from "../context.ts";
import { RunStoppedError } from "../exit.ts";
import { runSpec } from "../runs/follow.ts";
import { formatScore, resultOf } from "../runs/results.ts";
import { readSpec, withModel } from "../spec-file.ts";
import { table } from "../table.ts";

const EXAMPLE = fileURLToPath(new URL("../../../../examples/tickets", import.meta.url));
const ONLINE = { train: "train.yaml", eval: "eval.yaml" };
const OFFLINE = { train: "train-tiny.yaml", eval: "eval-tiny.yaml" };
const SAMPLES_SHOWN = 6;

interface DemoEval {
  readonly run: string;
  readonly model: string;
  readonly accuracy: ScoreSummary;
  /** The first few samples of the shuffled test file, whether or not the model got them right. */
  readonly samples: readonly EvalSample[];
}

export function addDemoCommand(program: Command, context: CliContext): void {
  program
    .command("demo")
    .description("teach a small model to route support tickets, and measure the gain")
    .option("--offline", "use builtin/tiny, which needs no download")
    .action(({ offline }: { offline?: boolean }) =>
      context.connect(async (connection) => {
        try {
          await runDemo(connection, offline ? OFFLINE : ONLINE);
        } catch (error) {
          if (!isHubUnreachable(error)) throw error;
          connection.output.note(`${messageOf(error)}\nThe Hub cannot be reached, so the demo runs on builtin/tiny.\n`);
          await runDemo(connection, OFFLINE);
        }
      }),
    );
}

function isHubUnreachable(error: unknown): boolean {
  return error instanceof RunStoppedError
    ? error.run.error?.code === "hub_unreachable"
    : hasCode(error, "hub_unreachable");
}

async function runDemo(connection: ServerConnection, specs: typeof ONLINE): Promise<void> {
  const { output, terminal } = connection;
  const [trainPath, evalPath] = [examplePath(specs.train), examplePath(specs.eval)];
  const training = await readSpec(trainPath);
  const base = String(training.spec.base_model);

  output.note("The task: route a support ticket to one of six teams. The example tickets are model-written.");
  output.note(`\n1/3 Scoring ${base} on held-out tickets`);
  const before = await evaluate(connection, evalPath, base);
  output.note("\n2/3 Fine-tuning it");
  const trained = await runSpec(connection, training);
  const { model } = resultOf(trained, "sft");
  output.note(`\n3/3 Scoring ${model} on the same held-out tickets`);
  const after = await evaluate(connection, evalPath, model);

  const next = [
    `train show ${trained.id}`,
    `train run ${trainPath} lora_rank=32`,
    `eval run ${evalPath} ${model}`,
    "serve",
  ].map((args) => `${terminal.command} ${args}`);
  const advice = `Try next:\n  ${next.join("\n  ")}\nFor your own data, copy the two specs and change \`dataset\` and \`columns\`.`;
  output.result({ training_run: trained.id, before, after }, `\n${formatBeforeAndAfter(before, after)}\n\n${advice}`);
}

function examplePath(file: string): string {
  return relative(".", join(EXAMPLE, file));
}

async function evaluate(connection: ServerConnection, evalPath: string, model: string): Promise<DemoEval> {
  const run = await runSpec(connection, withModel(await readSpec(evalPath), model));
  const samples = await collect(connection.client.samples<EvalSample>(run.id));
  const accuracy = resultOf(run, "eval").scores.exact;
  if (!accuracy) throw new Error(`${evalPath} must use the exact scorer.`);
  return { run: run.id, model, accuracy, samples: samples.filter(({ index }) => index < SAMPLES_SHOWN) };
}

function formatBeforeAndAfter(before: DemoEval, after: DemoEval): string {
  const replies = after.samples.map(({ row_id, input, target, output }) => [
    input.at(-1)?.content,
    target,
    before.samples.find((sample) => sample.row_id === row_id)?.output,
    output,
  ]);
  const accuracy = table([
    ["  before", formatScore(before.accuracy), before.model],
    ["  after", formatScore(after.accuracy), after.model],
  ]);
  return `${table([["TICKET", "WANTED", "BEFORE", "AFTER"], ...replies])}\n\nHeld-out accuracy (guessing scores 17%)\n${accuracy}`;
}
