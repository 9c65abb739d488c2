import type { VNode } from "preact";
import type { SampleOutcome } from "../../../../domain/evaluation/outcomes.ts";
import type { EvalSample } from "../../../../domain/evaluation/sample.ts";
import { isFinished } from "../../../../domain/runs/kind-names.ts";
import type { EvalResult } from "../../../../domain/runs/results.ts";
import { useQuery } from "../../router.ts";
import { EmptyState } from "../../ui/notices.tsx";
import { PagedList } from "../../ui/paged-list.tsx";
import { FilterButtons, ScorerButtons } from "./controls.tsx";
import type { EvalRun } from "./eval-runs.ts";
import { SampleQuestion, SampleReply } from "./sample-card.tsx";

const POLL_MS = 2000;

const OUTCOMES: Readonly<Record<SampleOutcome, string>> = {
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
  const live = !isFinished(status);
  const filter = outcome ? { outcome: outcome as SampleOutcome, scorer } : {};
  const empty = `No samples${outcome && " with this outcome"}${live ? " yet" : ""}.`;
  return (
    <>
      <div class="toolbar">
        <FilterButtons label="Outcome" choices={choices} chosen={outcome} choose={setOutcome} />
        <ScorerButtons scorers={scorers} chosen={scorer} choose={setScorer} />
      </div>
      {/* No request is made for a count of zero, because the service would read the whole run to find no match. */}
      {counts[outcome] === 0 ? (
        <EmptyState>{empty}</EmptyState>
      ) : (
        <PagedList<EvalSample>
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
                <SampleQuestion sample={sample} />
                <SampleReply title="Reply" sample={sample} scores={sample.scores} />
              </article>
            ))
          }
        </PagedList>
      )}
    </>
  );
}

/** Returns the number of samples with each outcome. The total is under the empty key. */
function countsOf({ counts, outcomes }: EvalResult, scorer: string): Partial<Record<string, number>> {
  const { scored, unscored, failed, truncated } = counts;
  return { "": scored + unscored + failed, failed, truncated, ...outcomes?.[scorer] };
}
