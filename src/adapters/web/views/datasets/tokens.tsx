import type { VNode } from "preact";
import type { DatasetPreview, WrittenPreviewRequest } from "../../../../domain/data/datasets/report.ts";
import { hasCode } from "../../../../domain/errors.ts";
import { useResource } from "../../hooks.ts";
import { useRoute } from "../../router.ts";
import { ResourceView } from "../../ui/notices.tsx";
import type { DatasetWithColumns } from "./controls.tsx";
import { ModelInputs, RowInput } from "./controls.tsx";
import { refOf } from "./dataset-names.ts";

/** The default model for the token preview, chosen because it needs no download. */
const DEFAULT_MODEL = "builtin/tiny";
const SHOWN_ROWS = 3;

export function TrainedTokens({ dataset, columns }: DatasetWithColumns): VNode {
  const { model = DEFAULT_MODEL, max_length, row = "0" } = useRoute().query;
  const first = Number(row);
  return (
    <>
      <div class="toolbar">
        <ModelInputs placeholder={DEFAULT_MODEL} />
        <RowInput dataset={dataset} label="From row" />
      </div>
      <p class="muted">
        Each row as {model} sees it. It learns to write <mark class="trained">the marked tokens</mark>, and only reads
        the rest.
      </p>
      <RowTokens
        dataset={refOf(dataset)}
        settings={{ model, columns, max_length: max_length ? Number(max_length) : undefined }}
        row={first}
        end={Math.min(first + SHOWN_ROWS, dataset.rows)}
      />
    </>
  );
}

interface RowTokensProps {
  readonly dataset: string;
  readonly settings: object;
  readonly row: number;
  readonly end: number;
}

/**
 * Previews rows one request at a time, so that an invalid row does not hide the others and a bad setting is reported
 * once.
 */
function RowTokens({ dataset, settings, row, end }: RowTokensProps): VNode {
  const request = { ...settings, rows: [row] };
  const preview = useResource(
    (api) => api.previewDataset(dataset, request as WrittenPreviewRequest),
    [dataset, request],
  );
  const answered = preview.data || hasCode(preview.error, "invalid_data");
  return (
    <>
      <ResourceView resource={preview}>{({ examples }) => examples.map(drawExample)}</ResourceView>
      {answered && row + 1 < end && <RowTokens dataset={dataset} settings={settings} row={row + 1} end={end} />}
    </>
  );
}

function drawExample({
  row_id,
  line,
  weights,
  cut,
  in_later_blocks: later = 0,
  spans,
}: DatasetPreview["examples"][number]): VNode {
  const trained = weights.filter((weight) => weight > 0).length;
  return (
    <figure class="panel example">
      <figcaption>
        <strong>Row {row_id}</strong> <small>{`line ${line} · ${weights.length} tokens, ${trained} trained`}</small>
        {cut > 0 && <small class="bad"> · {cut} more cut off</small>}
        {later > 0 && <small> · {later} more in later blocks</small>}
      </figcaption>
      <pre>{spans.map(({ text, trained }) => (trained ? <mark class="trained">{text}</mark> : text))}</pre>
    </figure>
  );
}
