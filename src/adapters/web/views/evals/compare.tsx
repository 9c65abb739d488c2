import type { VNode } from "preact";
import type { Comparison, RunPair } from "../../../../domain/evaluation/comparison/comparison.ts";
import { differenceTables } from "../../../../domain/evaluation/comparison/tables.ts";
import type { PairedTestResult } from "../../../../domain/statistics/paired.ts";
import { type ScoreFormat, scoreFormatFor } from "../../../../domain/text/quantities.ts";
import { html, type Markup } from "../../../drawing/markup.ts";
import { changeBar, differenceChart, finding, type Labels, TEST_NOTE } from "../../../scorecards/differences.ts";
import { excerpt } from "../../../scorecards/excerpt.ts";
import { useResource } from "../../hooks.ts";
import { href, useQuery, useRoute } from "../../router.ts";
import { Drawn } from "../../ui/drawn.tsx";
import { Empty, Loaded } from "../../ui/loaded.tsx";
import { Page } from "../../ui/page.tsx";
import { Table } from "../../ui/table.tsx";
import { type Tab, Tabs } from "../../ui/tabs.tsx";
import { Warnings } from "../../ui/warnings.tsx";
import type { EvalRun } from "./eval-runs.ts";
import { Flips } from "./flips.tsx";
import { PairPicker } from "./pair-picker.tsx";
import { Exports, ScorerChoices } from "./parts.tsx";

export function CompareView(): VNode {
  const { baseline = "", candidate = "" } = useRoute().query;
  const pair = { baseline, candidate };
  return baseline && candidate ? <Compared pair={pair} /> : <Unpicked pair={pair} />;
}

function Unpicked({ pair }: { pair: RunPair }): VNode {
  const runs = useResource((api) => api.runs<EvalRun>({ kind: "eval" }).page({ limit: 200 }), []);
  return (
    <Page title="Compare two evals" subtitle="See whether one did better than the other, and on which rows.">
      <Loaded resource={runs}>
        {({ data }) =>
          data.length > 1 ? <PairPicker runs={data} suggested={pair} /> : <Empty>This needs two eval runs.</Empty>
        }
      </Loaded>
    </Page>
  );
}

function Compared({ pair }: { pair: RunPair }): VNode {
  const { baseline, candidate } = pair;
  const resource = useResource((api) => api.compare(pair), [pair]);
  const actions = (
    <>
      <a class="button" href={href("/compare", { baseline: candidate, candidate: baseline })}>
        Swap sides
      </a>
      <a class="button" href={href("/compare", { baseline })}>
        Other runs
      </a>
    </>
  );
  return (
    <Page title={`${candidate} against ${baseline}`} actions={actions}>
      <Loaded resource={resource}>{(comparison) => <Findings comparison={comparison} pair={pair} />}</Loaded>
    </Page>
  );
}

function Findings({ comparison, pair }: { comparison: Comparison; pair: RunPair }): VNode {
  const { baseline, candidate, scores, warnings, spec_differences, training_differences } = comparison;
  const scorers = Object.keys(scores);
  const [wanted, setScorer] = useQuery("scorer", scorers[0]);
  const scorer = scorers.includes(wanted) ? wanted : (scorers[0] ?? "");
  const test = scores[scorer];
  const unit = scoreFormatFor([test?.baseline_mean, test?.candidate_mean]);
  const differing = spec_differences.length + (training_differences?.length ?? 0);
  const tabs: Tab[] = [
    { id: "flips", label: "Changed rows", render: () => <Flips comparison={comparison} scorer={scorer} /> },
    { id: "specs", label: `Spec differences (${differing})`, render: () => <Differences comparison={comparison} /> },
  ];
  const side = (role: string, { id, model, dataset }: Comparison["baseline"], mean?: number | null): VNode => (
    <div>
      <small>{role}</small>
      {typeof mean === "number" && <div class="mean">{unit.value(mean)}</div>}
      <div>
        <a href={href(`/evals/${id}`)}>{model}</a>
        <br />
        <small>
          {id} · {dataset}
        </small>
      </div>
    </div>
  );
  return (
    <>
      <Warnings messages={warnings} />
      <RunWarnings id={baseline.id} />
      <RunWarnings id={candidate.id} />
      <ScorerChoices scorers={scorers} chosen={scorer} choose={setScorer} />
      <section class="panel task verdict">
        <h2>{test ? `Score: ${scorer}` : "The runs have no scorer in common"}</h2>
        {test && <Drawn markup={finding(test, labelsOf(comparison), unit)} />}
        <div class="halves">
          {side("Baseline", baseline, test?.baseline_mean)}
          {side("Candidate", candidate, test?.candidate_mean)}
        </div>
        {test && <Drawn markup={evidence(test, unit)} />}
      </section>
      <Exports
        name={`${candidate.id}-against-${baseline.id}`}
        formats={["html", "markdown"]}
        load={(api, format) => (format === "html" ? api.comparisonHtml(pair) : api.comparisonMarkdown(pair))}
      />
      <Tabs tabs={tabs} />
    </>
  );
}

/** Such as that a model was trained on the questions, which a comparison cannot see. */
function RunWarnings({ id }: { id: string }): VNode {
  const { data } = useResource((api) => api.run(id), [id]);
  return <Warnings messages={data?.warnings.map((warning) => `${id}: ${warning}`) ?? []} />;
}

/** One model under two prompts is told apart by its runs' ids. */
function labelsOf({ baseline, candidate }: Comparison): Labels {
  return baseline.model === candidate.model ? [baseline.id, candidate.id] : [baseline.model, candidate.model];
}

function evidence(test: PairedTestResult, unit: ScoreFormat): Markup {
  const label = `Difference${unit.suffix && `, in${unit.suffix}`}`;
  return html`${differenceChart([[label, test]], unit)}${changeBar(test)}${TEST_NOTE}`;
}

function Differences({ comparison }: { comparison: Comparison }): VNode {
  const tables = differenceTables(comparison);
  if (tables.length === 0) return <Empty>The two runs have the same spec.</Empty>;
  return (
    <div class="differences">
      {tables.map(([head = [], ...rows]) => {
        const columns = head.map((header, at) => ({
          header,
          cell: (row: string[]) => <pre>{excerpt(row[at] ?? "")}</pre>,
        }));
        return <Table key={head[0]} label={`${head[0]} differences`} columns={columns} rows={rows} />;
      })}
    </div>
  );
}
