import type { VNode } from "preact";
import type {
  Comparison,
  RunPair,
  ScoreFlip,
  ScoreFlipQuery,
} from "../../../../domain/evaluation/comparison/comparison.ts";
import { differenceTables } from "../../../../domain/evaluation/comparison/tables.ts";
import { scoreFormatFor } from "../../../../domain/text/quantities.ts";
import { html } from "../../../drawing/markup.ts";
import {
  type ComparisonLabels,
  conclusionText,
  differenceFigures,
  PAIRED_TEST_NOTE,
} from "../../../scorecards/differences.ts";
import { excerpt } from "../../../scorecards/excerpt.ts";
import { useResource } from "../../hooks.ts";
import { href, useQuery, useRoute } from "../../router.ts";
import { MarkupView } from "../../ui/markup-view.tsx";
import { EmptyState, ResourceView, Warnings } from "../../ui/notices.tsx";
import { Page } from "../../ui/page.tsx";
import { PagedList } from "../../ui/paged-list.tsx";
import { Table } from "../../ui/table.tsx";
import { type Tab, Tabs } from "../../ui/tabs.tsx";
import { ExportButtons, FilterButtons, PairPicker, ScorerButtons } from "./controls.tsx";
import { SampleQuestion, SampleReply } from "./sample-card.tsx";

export function CompareView(): VNode {
  const { baseline = "", candidate = "" } = useRoute().query;
  const pair = { baseline, candidate };
  return baseline && candidate ? <ComparisonPage pair={pair} /> : <ComparisonPicker pair={pair} />;
}

function ComparisonPicker({ pair }: { pair: RunPair }): VNode {
  const runs = useResource((api) => api.runs({ kind: "eval" }).page({ limit: 200 }), []);
  return (
    <Page title="Compare two evals" subtitle="See whether one did better than the other, and on which rows.">
      <ResourceView resource={runs}>
        {({ data }) =>
          data.length > 1 ? (
            <PairPicker runs={data} suggested={pair} />
          ) : (
            <EmptyState>This needs two eval runs.</EmptyState>
          )
        }
      </ResourceView>
    </Page>
  );
}

function ComparisonPage({ pair }: { pair: RunPair }): VNode {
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
      <ResourceView resource={resource}>
        {(comparison) => <ComparisonDetails comparison={comparison} pair={pair} />}
      </ResourceView>
    </Page>
  );
}

function ComparisonDetails({ comparison, pair }: { comparison: Comparison; pair: RunPair }): VNode {
  const { baseline, candidate, scores, warnings, spec_differences, training_differences } = comparison;
  const scorers = Object.keys(scores);
  const [wanted, setScorer] = useQuery("scorer", scorers[0]);
  const scorer = scorers.includes(wanted) ? wanted : (scorers[0] ?? "");
  const test = scores[scorer];
  const unit = scoreFormatFor([test?.baseline_mean, test?.candidate_mean]);
  const differing = spec_differences.length + (training_differences?.length ?? 0);
  const tabs: Tab[] = [
    { id: "flips", label: "Changed rows", render: () => <ChangedRows comparison={comparison} scorer={scorer} /> },
    {
      id: "specs",
      label: `Spec differences (${differing})`,
      render: () => <SpecDifferences comparison={comparison} />,
    },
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
      <ScorerButtons scorers={scorers} chosen={scorer} choose={setScorer} />
      <section class="panel task verdict">
        <h2>{test ? `Score: ${scorer}` : "The runs have no scorer in common"}</h2>
        {test && <MarkupView markup={conclusionText(test, labelsOf(comparison), unit)} />}
        <div class="halves">
          {side("Baseline", baseline, test?.baseline_mean)}
          {side("Candidate", candidate, test?.candidate_mean)}
        </div>
        {test && <MarkupView markup={html`${differenceFigures(test, unit)}${PAIRED_TEST_NOTE}`} />}
      </section>
      <ExportButtons
        name={`${candidate.id}-against-${baseline.id}`}
        formats={["html", "markdown"]}
        load={(api, format) => (format === "html" ? api.comparisonHtml(pair) : api.comparisonMarkdown(pair))}
      />
      <Tabs tabs={tabs} />
    </>
  );
}

/**
 * Shows a run's own warnings, such as that the model was trained on the questions.
 * The comparison does not include them.
 */
function RunWarnings({ id }: { id: string }): VNode {
  const { data } = useResource((api) => api.run(id), [id]);
  return <Warnings messages={data?.warnings.map((warning) => `${id}: ${warning}`) ?? []} />;
}

/** Labels the two sides by model, or by run id if both runs used the same model. */
function labelsOf({ baseline, candidate }: Comparison): ComparisonLabels {
  return baseline.model === candidate.model ? [baseline.id, candidate.id] : [baseline.model, candidate.model];
}

function SpecDifferences({ comparison }: { comparison: Comparison }): VNode {
  const tables = differenceTables(comparison);
  if (tables.length === 0) return <EmptyState>The two runs have the same spec.</EmptyState>;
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

/** Lists the rows whose score changed. The service puts regressions first, because a better mean hides them. */
function ChangedRows({ comparison, scorer }: { comparison: Comparison; scorer: string }): VNode {
  const { baseline, candidate, scores } = comparison;
  const { improved = 0, regressed = 0 } = scores[scorer] ?? {};
  const [change, setChange] = useQuery("change");
  const query = { baseline: baseline.id, candidate: candidate.id, scorer, change: change as ScoreFlipQuery["change"] };
  const choices = [
    { value: "", label: "All", count: improved + regressed },
    { value: "regressed", label: "Got worse", count: regressed },
    { value: "improved", label: "Improved", count: improved },
  ];
  const reply = (title: string, { sample, score }: ScoreFlip["baseline"]): VNode => (
    <SampleReply title={title} sample={sample} scores={{ [scorer]: { ...sample.scores[scorer], value: score } }} />
  );
  return (
    <>
      <div class="toolbar">
        <FilterButtons label="Change" choices={choices} chosen={change} choose={setChange} />
      </div>
      <PagedList<ScoreFlip>
        load={(api, page) => api.flips(query, page)}
        deps={[query]}
        label="changed rows"
        pageSize={25}
        total={choices.find(({ value }) => value === change)?.count}
        empty={change ? "No row changed this way." : "No row's score changed."}
      >
        {(flips) =>
          flips.map((flip) => (
            <article key={flip.baseline.sample.index} class="sample flip">
              <b class={`score ${flip.change === "improved" ? "good" : "bad"}`}>
                {flip.change === "improved" ? "Improved" : "Got worse"}
              </b>
              <SampleQuestion sample={flip.baseline.sample} />
              <div class="halves">
                {reply(`Baseline · ${baseline.model}`, flip.baseline)}
                {reply(`Candidate · ${candidate.model}`, flip.candidate)}
              </div>
            </article>
          ))
        }
      </PagedList>
    </>
  );
}
