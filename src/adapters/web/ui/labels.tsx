import type { VNode } from "preact";
import type { RunStatus } from "../../../domain/runs/run.ts";

export function StatusBadge({ status }: { status: RunStatus }): VNode {
  return <span class={`status ${status}`}>{status}</span>;
}

const SHORT_DATE_TIME: Intl.DateTimeFormatOptions = {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
};

/** Shows an ISO timestamp in the user's time zone. The tooltip adds the year and the seconds. */
export function Timestamp({ at }: { at: string }): VNode {
  const date = new Date(at);
  return (
    <time dateTime={at} title={date.toLocaleString()}>
      {date.toLocaleString(undefined, SHORT_DATE_TIME)}
    </time>
  );
}
