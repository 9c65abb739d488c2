import { parse } from "yaml";
import evalSpec from "../../../../../examples/tickets/eval.yaml";
import tinyEvalSpec from "../../../../../examples/tickets/eval-tiny.yaml";
import testRows from "../../../../../examples/tickets/tickets-test.csv";
import trainRows from "../../../../../examples/tickets/tickets-train.csv";
import trainSpec from "../../../../../examples/tickets/train.yaml";
import tinyTrainSpec from "../../../../../examples/tickets/train-tiny.yaml";
import type { Run } from "../../../../domain/runs/run.ts";
import { client } from "../../api.ts";

const SPECS = {
  online: { training: trainSpec, evaluation: evalSpec },
  offline: { training: tinyTrainSpec, evaluation: tinyEvalSpec },
};

export type DemoMode = keyof typeof SPECS;

/** Starts the runs of `tunesmith demo`. They finish even if the page is closed. */
export async function startDemo(mode: DemoMode): Promise<{ baseline: Run; trained: Run }> {
  const training = { ...parse(SPECS[mode].training), dataset: await upload("tickets-train", trainRows) };
  const { kind, ...task } = { ...parse(SPECS[mode].evaluation), dataset: await upload("tickets-test", testRows) };
  const baseline = await client().startRun({ kind, ...task, model: training.base_model });
  return { baseline, trained: await client().startRun({ ...training, evals: [task] }) };
}

async function upload(name: string, rows: string): Promise<string> {
  const { version } = await client().addDataset({ name, content: rows });
  return `${name}@${version}`;
}
