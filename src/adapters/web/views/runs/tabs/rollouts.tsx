import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Message } from "../../../../../domain/chat/message.ts";
import { groupBy } from "../../../../../domain/collections.ts";
import type { Run } from "../../../../../domain/runs/run.ts";
import type { RolloutSample } from "../../../../../domain/training/rl/rollout-sample.ts";
import { useQuery } from "../../../router.ts";
import { Field } from "../../../ui/forms.tsx";
import { Messages } from "../../../ui/messages.tsx";
import { PagedList } from "../../../ui/paged-list.tsx";
import { Table, type TableColumn } from "../../../ui/table.tsx";
import { formatMetric } from "../charts/curves.ts";

export function Rollouts({ run, pollMs }: { run: Run<"grpo" | "distill">; pollMs: number }): VNode {
  const { stage, done } = run.progress;
  const lastStep = Math.max(0, (run.result?.steps ?? (stage === "training" ? done : 0)) - 1);
  // The tab opens on the latest step and stays there, so that new steps do not replace what the user is reading.
  const [opening] = useState(lastStep);
  const [chosen, choose] = useQuery("step");
  const step = /^\d{1,9}$/.test(chosen) ? Number(chosen) : opening;
  const range = { min: 0, max: lastStep, value: step };
  const groupSize = run.spec.group_size;

  return (
    <>
      <div class="toolbar step-picker">
        <Field label="Step">
          <input type="number" {...range} onChange={(event) => choose(event.currentTarget.value)} />
        </Field>
        <input
          type="range"
          aria-label="Slide through the steps"
          {...range}
          onInput={(event) => choose(event.currentTarget.value)}
        />
      </div>
      <PagedList<RolloutSample>
        load={(api, page) => api.rollouts(run.id, step).page(page)}
        deps={[run.id, step]}
        label="Rollouts"
        pageSize={Math.min(1000, groupSize * Math.ceil(50 / groupSize))}
        pollMs={step >= lastStep ? pollMs : undefined}
        empty={`Step ${step} has no rollouts.`}
      >
        {(rollouts) =>
          [...groupBy(rollouts, ({ group }) => group)].map(([group, members]) => (
            <RolloutGroupView key={group} rollouts={members} />
          ))
        }
      </PagedList>
    </>
  );
}

/**
 * Splits a rollout into prompt and episode.
 * The prompt may hold assistant messages too, so turns are counted from the end.
 */
function splitPrompt({ messages, turns }: RolloutSample): { prompt: Message[]; episode: Message[] } {
  const chat = messages as Message[];
  const replies = chat.flatMap(({ role }, index) => (role === "assistant" ? [index] : []));
  const start = replies[replies.length - turns] ?? chat.length;
  return { prompt: chat.slice(0, start), episode: chat.slice(start) };
}

function RolloutGroupView({ rollouts }: { rollouts: readonly RolloutSample[] }): VNode | null {
  const [first] = rollouts;
  if (!first) return null;
  const rewarded = rollouts.some(({ reward, error }) => reward !== null || error !== null);
  return (
    <div class="rollout-group">
      <h2>
        Group {first.group} <small>row {first.row_id}</small>
      </h2>
      <Messages messages={splitPrompt(first).prompt} />
      {first.target !== null && <p class="text muted">Target: {first.target}</p>}
      <Table
        label={`Group ${first.group}`}
        rows={rollouts}
        columns={rewarded ? [...REPLY_COLUMNS, ...REWARD_COLUMNS] : REPLY_COLUMNS}
      />
    </div>
  );
}

const REPLY_COLUMNS: readonly TableColumn<RolloutSample>[] = [
  {
    header: "Reply",
    cell: (rollout) => (
      <>
        <Messages messages={splitPrompt(rollout).episode} />
        {rollout.truncated && <small>Cut off. </small>}
        {rollout.error && <small class="bad">{rollout.error}</small>}
      </>
    ),
  },
  { header: "Tokens", numeric: true, cell: ({ tokens }) => tokens },
];

const formatOptional = (value: number | null): string => (value === null ? "–" : formatMetric(value));

const REWARD_COLUMNS: readonly TableColumn<RolloutSample>[] = [
  {
    header: "Reward",
    numeric: true,
    cell: ({ reward, rewards }) => {
      const parts = Object.entries(rewards).map(([name, value]) => `${name} ${formatOptional(value)}`);
      return (
        <>
          {formatOptional(reward)}
          {parts.length > 1 && <small class="reward-parts">{parts.join("\n")}</small>}
        </>
      );
    },
  },
  {
    header: "Advantage",
    numeric: true,
    cell: ({ advantage }) => (
      <span class={advantage ? (advantage > 0 ? "good" : "bad") : "muted"}>{formatOptional(advantage)}</span>
    ),
  },
];
