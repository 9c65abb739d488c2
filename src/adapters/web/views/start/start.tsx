import "./start.css";
import type { VNode } from "preact";
import { hasCode } from "../../../../domain/errors.ts";
import { useAction } from "../../hooks.ts";
import { navigate } from "../../router.ts";
import { ErrorNotice } from "../../ui/loaded.tsx";
import { Page } from "../../ui/page.tsx";
import { type DemoMode, startDemo } from "./demo.ts";

const STEPS = [
  ["Measure", "Score a small model on 60 support tickets, each of which belongs to one of six teams."],
  ["Train", "Fine-tune it on 180 other tickets, on this service's own CPU, and watch the loss fall."],
  ["Compare", "Score the tuned model on the same 60, and see which answers changed."],
];

const HUB_IS_DOWN = "The service cannot reach Hugging Face to download the model. The offline demo needs no download.";

/** What a service without runs shows. */
export function Start(): VNode {
  const demo = useAction(async (mode: DemoMode) => {
    const { baseline, trained } = await startDemo(mode);
    navigate(`/runs/${trained.id}`, { baseline: baseline.id });
  });
  const hubIsDown = hasCode(demo.error, "hub_unreachable");
  return (
    <div class="start">
      <Page
        title="Fine-tune your first model"
        subtitle="There are no runs yet. The demo takes you round the loop once."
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
