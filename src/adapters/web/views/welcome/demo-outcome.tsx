import "./welcome.css";
import type { VNode } from "preact";
import { collect } from "../../../../domain/page.ts";
import type { EvalResult } from "../../../../domain/runs/results.ts";
import { useResource } from "../../hooks.ts";
import { href, useRoute } from "../../router.ts";

const POLL = { pollMs: 2000 };

/** Shows the demo's accuracy before and after training. The URL's `baseline` is the id of the eval before training. */
export function DemoOutcome({ id }: { id: string }): VNode | null {
  const baseline = useRoute().query.baseline;
  const before = useResource(baseline ? (api) => api.run(baseline) : undefined, [baseline], POLL).data;
  const after = useResource(baseline ? (api) => collect(api.checkpointEvals(id)) : undefined, [id], POLL).data?.at(-1);
  if (before?.kind !== "eval") return null;
  const scores = before.result?.scores;
  return (
    <div class="panel demo-outcome">
      <p role="status">
        Held-out accuracy before training: <strong>{accuracy(scores) ?? before.status}</strong>. After:{" "}
        <strong>{accuracy(after?.scores) ?? after?.status ?? "not yet known"}</strong>. Guessing scores 17%.
      </p>
      {scores && after?.scores && (
        <a class="button primary" href={href("/compare", { baseline, candidate: after.run })}>
          See which answers changed
        </a>
      )}
    </div>
  );
}

function accuracy(scores: EvalResult["scores"] | null | undefined): string | undefined {
  return scores?.exact?.mean?.toLocaleString("en", { style: "percent" });
}
