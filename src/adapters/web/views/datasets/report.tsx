import type { VNode } from "preact";
import type { DatasetFinding } from "../../../../domain/data/datasets/findings.ts";
import type { DatasetReport as Report } from "../../../../domain/data/datasets/report.ts";
import { formatCount } from "../../../../domain/text/quantities.ts";
import { useResource } from "../../hooks.ts";
import { useRoute } from "../../router.ts";
import { Loaded } from "../../ui/loaded.tsx";
import { Warnings } from "../../ui/warnings.tsx";
import type { Mapped } from "./mapping.tsx";
import { refOf } from "./paths.ts";
import { RowLink } from "./rows.tsx";
import { ModelSettings } from "./settings.tsx";

export function DatasetReport({ dataset, columns }: Mapped): VNode {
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
        <ModelSettings placeholder="Name one to count tokens" />
      </div>
      <Loaded resource={report}>{(data) => <Verdict report={data} />}</Loaded>
    </>
  );
}

function Verdict({ report }: { report: Report }): VNode {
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
