import type { VNode } from "preact";
import type { Outcome } from "../../../../domain/evaluation/outcomes.ts";
import type { EvalSample } from "../../../../domain/evaluation/sample.ts";
import type { EvalResult } from "../../../../domain/runs/results.ts";
import { isActive } from "../../../client/event-streams.ts";
import { useQuery } from "../../router.ts";
import { Empty } from "../../ui/loaded.tsx";
import { Paged } from "../../ui/paged.tsx";
import type { EvalRun } from "./eval-runs.ts";
import { Choices, ScorerChoices } from "./parts.tsx";
import { Question, Reply } from "./sample-parts.tsx";

const POLL_MS = 2000;

const OUTCOMES: Readonly<Record<Outcome, string>> = {
  right: "Right",
  wrong: "Wrong",
  unparsed: "No answer found",
  unscored: "Unscored",
  truncated: "Truncated",
  failed: "Failed",
};

export function Samples({ run: { id, spec, status, result } }: { run: EvalRun }): VNode {
  const scorers = spec.scorers.map((each) => (typeof each === "string" ? each : (each.name ?? each.type)));
  const [scorer, setScorer] = useQuery("scorer", scorers[0]);
  const [outcome, setOutcome] = useQuery("outcome");
  const counts = result ? countsOf(result, scorer) : {};
  const choices = Object.entries({ "": "All", ...OUTCOMES })
    .map(([value, label]) => ({ value, label, count: counts[value] }))
    .filter(({ value, count }) => count !== 0 || value === outcome);
  const live = isActive({ status });
  const filter = outcome ? { outcome: outcome as Outcome, scorer } : {};
  const empty = `No samples${outcome && " with this outcome"}${live ? " yet" : ""}.`;
  return (
    <>
      <div class="toolbar">
        <Choices label="Outcome" choices={choices} chosen={outcome} choose={setOutcome} />
        <ScorerChoices scorers={scorers} chosen={scorer} choose={setScorer} />
      </div>
      {/* To find that there are none, the service would read the whole run. */}
      {counts[outcome] === 0 ? (
        <Empty>{empty}</Empty>
      ) : (
        <Paged<EvalSample>
          load={(api, page) => api.samples<EvalSample>(id, filter).page(page)}
          deps={[id, filter]}
          label="samples"
          pageSize={25}
          pollMs={live ? POLL_MS : undefined}
          total={counts[outcome]}
          empty={empty}
        >
          {(samples) =>
            samples.map((sample) => (
              <article key={sample.index} class="sample halves">
                <Question sample={sample} />
                <Reply title="Reply" sample={sample} scores={sample.scores} />
              </article>
            ))
          }
        </Paged>
      )}
    </>
  );
}

/** By outcome, with every sample under "". */
function countsOf({ counts, outcomes }: EvalResult, scorer: string): Partial<Record<string, number>> {
  const { scored, unscored, failed, truncated } = counts;
  return { "": scored + unscored + failed, failed, truncated, ...outcomes?.[scorer] };
}
