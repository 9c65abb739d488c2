import "./welcome.css";
import type { VNode } from "preact";
import { parse } from "yaml";
import scheduleRows from "../../../../../examples/schedules/schedules.csv";
import onlineSpec from "../../../../../examples/schedules/tune.yaml";
import testRows from "../../../../../examples/tickets/tickets-test.csv";
import trainRows from "../../../../../examples/tickets/tickets-train.csv";
import offlineSpec from "../../../../../examples/tickets/tune-tiny.yaml";
import { hasCode } from "../../../../domain/errors.ts";
import type { Run } from "../../../../domain/runs/run.ts";
import { client } from "../../api.ts";
import { useAction } from "../../hooks.ts";
import { navigate } from "../../router.ts";
import { ErrorNotice } from "../../ui/notices.tsx";
import { Page } from "../../ui/page.tsx";
import { refOf } from "../datasets/dataset-names.ts";

const STEPS = [
  ["Split", "Hold out some of 600 examples that turn a request in English into a cron expression."],
  ["Try", "Copy similar examples, prompt a small model and fine-tune it, on this service's own CPU."],
  ["Test", "Score the best on the held-out examples, beside the best that needed no training."],
];

const HUB_IS_DOWN = "The service cannot reach Hugging Face to download the model. The offline demo needs no download.";

/** The welcome view, which is shown while the service has no runs. */
export function Welcome(): VNode {
  const demo = useAction(async (mode: DemoMode) => {
    navigate(`/runs/${(await startDemo(mode)).id}`);
  });
  const hubIsDown = hasCode(demo.error, "hub_unreachable");
  return (
    <div class="welcome">
      <Page
        title="Tune your first model"
        subtitle="There are no runs yet. The demo finds the best model for an example task, in five minutes."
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
            The demo downloads about 360 MB of models from Hugging Face once. Its examples were generated from
            templates. The offline one needs no download, and routes model-written support tickets instead.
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

type DemoMode = "online" | "offline";

/** Starts the same run as `tunesmith demo`. It finishes even if the page is closed. */
async function startDemo(mode: DemoMode): Promise<Run> {
  if (mode === "online")
    return client().startRun({ ...parse(onlineSpec), dataset: await upload("schedules", scheduleRows) });
  const rows = {
    dataset: await upload("tickets-train", trainRows),
    test_dataset: await upload("tickets-test", testRows),
  };
  return client().startRun({ ...parse(offlineSpec), ...rows });
}

async function upload(name: string, rows: string): Promise<string> {
  return refOf(await client().addDataset({ name, content: rows }));
}
