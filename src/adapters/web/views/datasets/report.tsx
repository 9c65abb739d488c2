import type { VNode } from "preact";
import type { DatasetFinding } from "../../../../domain/data/datasets/findings.ts";
import type { DatasetReport as Report } from "../../../../domain/data/datasets/report.ts";
import { formatCount } from "../../../../domain/text/quantities.ts";
import { useResource } from "../../hooks.ts";
import { useRoute } from "../../router.ts";
import { ResourceView, Warnings } from "../../ui/notices.tsx";
import type { DatasetWithColumns } from "./controls.tsx";
import { ModelInputs } from "./controls.tsx";
import { refOf } from "./dataset-names.ts";
import { RowLink } from "./rows.tsx";

export function DatasetReport({ dataset, columns }: DatasetWithColumns): VNode {
  const { model, max_length } = useRoute().query;
  const limit = model && max_length ? Number(max_length) : undefined;
  const request = {
    columns,
    model,
    max_length: limit,
  };
  const report = useResource((api) => api.datasetReport(refOf(dataset), request), [refOf(dataset), request]);
  return (
    <>
      <div class="toolbar">
        <ModelInputs placeholder="Name one to count tokens" />
      </div>
      <ResourceView resource={report}>{(data) => <ReportSummary report={data} />}</ResourceView>
    </>
  );
}

function ReportSummary({ report }: { report: Report }): VNode {
  const { ok, rows, usable, tokens, findings, warnings } = report;
  return (
    <>
      <h2 class={ok ? "good" : "bad"}>{ok ? "Ready to train on" : "Training would refuse this dataset"}</h2>
      <dl class="facts">
        <dt>Usable rows</dt>
        <dd>{`${formatCount(usable)} of ${formatCount(rows)}`}</dd>
        {tokens && (
          <>
            <dt>Tokens</dt>
            <dd>{`${formatCount(tokens.total)}, of which ${formatCount(tokens.trained)} are trained`}</dd>
            <dt>Lengths</dt>
            <dd>{`${formatCount(tokens.min)} to ${formatCount(tokens.max)}, median ${formatCount(tokens.median)}, 95% within ${formatCount(tokens.p95)}`}</dd>
            <dt>Max length</dt>
            <dd>{report.max_length === null ? "Unknown" : formatCount(report.max_length)}</dd>
            <dt>Chat format</dt>
            <dd>{report.renderer}</dd>
          </>
        )}
      </dl>
      <Warnings messages={warnings} />
      {findings.map((finding) => (
        <FindingRows key={finding.code} finding={finding} />
      ))}
      {findings.length === 0 && <p class="muted">No row has an error or a warning.</p>}
    </>
  );
}

function FindingRows({ finding }: { finding: DatasetFinding }): VNode {
  const { severity, summary, rows } = finding;
  return (
    <details class={`finding ${severity}`} open={severity === "error"}>
      <summary>
        <strong>{severity === "error" ? "Error" : "Warning"}</strong> {summary}: {formatCount(finding.count)}{" "}
        {finding.count === 1 ? "row" : "rows"}
      </summary>
      <ul>
        {rows.map(({ id, line, details }) => (
          <li key={id}>
            <RowLink tab="tokens" row={id}>
              Row {id}
            </RowLink>{" "}
            <small>line {line}</small> {details.join(" ")}
          </li>
        ))}
        {finding.count > rows.length && <li>And {formatCount(finding.count - rows.length)} more.</li>}
      </ul>
    </details>
  );
}
