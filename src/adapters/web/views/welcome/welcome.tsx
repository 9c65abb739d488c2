import "./welcome.css";
import type { VNode } from "preact";
import { parse } from "yaml";
import evalSpec from "../../../../../examples/tickets/eval.yaml";
import tinyEvalSpec from "../../../../../examples/tickets/eval-tiny.yaml";
import testRows from "../../../../../examples/tickets/tickets-test.csv";
import trainRows from "../../../../../examples/tickets/tickets-train.csv";
import trainSpec from "../../../../../examples/tickets/train.yaml";
import tinyTrainSpec from "../../../../../examples/tickets/train-tiny.yaml";
import { hasCode } from "../../../../domain/errors.ts";
import type { Run } from "../../../../domain/runs/run.ts";
import { client } from "../../api.ts";
import { useAction } from "../../hooks.ts";
import { navigate } from "../../router.ts";
import { ErrorNotice } from "../../ui/notices.tsx";
import { Page } from "../../ui/page.tsx";
import { refOf } from "../datasets/dataset-names.ts";

const STEPS = [
  ["Measure", "Score a small model on 60 support tickets, each of which belongs to one of six teams."],
  ["Train", "Fine-tune it on 180 other tickets, on this service's own CPU, and watch the loss fall."],
  ["Compare", "Score the tuned model on the same 60, and see which answers changed."],
];

const HUB_IS_DOWN = "The service cannot reach Hugging Face to download the model. The offline demo needs no download.";

/** The welcome view, which is shown while the service has no runs. */
export function Welcome(): VNode {
  const demo = useAction(async (mode: DemoMode) => {
    const { baseline, trained } = await startDemo(mode);
    navigate(`/runs/${trained.id}`, { baseline: baseline.id });
  });
  const hubIsDown = hasCode(demo.error, "hub_unreachable");
  return (
    <div class="welcome">
      <Page
        title="Fine-tune your first model"
        subtitle="There are no runs yet. The demo measures a model, trains it and compares the results."
      >
        <ol>
          {STEPS.map(([name, text]) => (
            <li key={name} class="panel">
              <h2>{name}</h2>
              <p class="muted">{text}</p>
            </li>
          ))}
        </ol>
        <div class="actions">
          <button type="button" class="primary" disabled={demo.busy} onClick={() => demo.run("online")}>
            Run the demo
          </button>
          <button type="button" disabled={demo.busy} onClick={() => demo.run("offline")}>
            Run offline, on builtin/tiny
          </button>
          <span class="muted" role="status">
            {demo.busy && "Starting…"}
          </span>
        </div>
        <ErrorNotice error={hubIsDown ? { message: HUB_IS_DOWN } : demo.error} />
        <p>
          <small>
            The demo downloads SmolLM2-135M-Instruct from Hugging Face once. builtin/tiny needs no download, but starts
            from random weights and learns less. The tickets are model-written.
          </small>
        </p>
        <h2>Or use your own data</h2>
        <p>
          <a href="#/datasets">Upload a dataset</a>, then <a href="#/new">start a run</a> on it.
        </p>
      </Page>
    </div>
  );
}

const SPECS = {
  online: { training: trainSpec, evaluation: evalSpec },
  offline: { training: tinyTrainSpec, evaluation: tinyEvalSpec },
};

type DemoMode = keyof typeof SPECS;

/** Starts the same runs as `tunesmith demo`. They finish even if the page is closed. */
async function startDemo(mode: DemoMode): Promise<{ baseline: Run; trained: Run }> {
  const training = { ...parse(SPECS[mode].training), dataset: await upload("tickets-train", trainRows) };
  const { kind, ...task } = { ...parse(SPECS[mode].evaluation), dataset: await upload("tickets-test", testRows) };
  const baseline = await client().startRun({ kind, ...task, model: training.base_model });
  return { baseline, trained: await client().startRun({ ...training, evals: [task] }) };
}

async function upload(name: string, rows: string): Promise<string> {
  return refOf(await client().addDataset({ name, content: rows }));
}
