import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Message } from "../../../../../domain/chat/message.ts";
import type { Run } from "../../../../../domain/runs/run.ts";
import type { RolloutSample } from "../../../../../domain/training/rl/rollout-sample.ts";
import { useQuery } from "../../../router.ts";
import { Field } from "../../../ui/field.tsx";
import { Messages } from "../../../ui/messages.tsx";
import { Paged } from "../../../ui/paged.tsx";
import { type Column, Table } from "../../../ui/table.tsx";
import { figure } from "../charts/curves.ts";

export function Rollouts({ run, pollMs }: { run: Run; pollMs: number }): VNode {
  const { stage, done } = run.progress;
  const lastStep = Math.max(0, Number(run.result?.steps ?? (stage === "training" ? done : 0)) - 1);
  // It opens on the latest step and stays there, so that a running run does not change what is being read.
  const [opening] = useState(lastStep);
  const [chosen, choose] = useQuery("step");
  const step = /^\d{1,9}$/.test(chosen) ? Number(chosen) : opening;
  const range = { min: 0, max: lastStep, value: step };
  const groupSize = Number(run.spec.group_size);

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
      <Paged<RolloutSample>
        load={(api, page) => api.rollouts(run.id, step).page(page)}
        deps={[run.id, step]}
        label="Rollouts"
        pageSize={Math.min(1000, groupSize * Math.ceil(50 / groupSize))}
        pollMs={step >= lastStep ? pollMs : undefined}
        empty={`Step ${step} has no rollouts.`}
      >
        {(rollouts) =>
          [...new Set(rollouts.map(({ group }) => group))].map((group) => (
            <Group key={group} rollouts={rollouts.filter((each) => each.group === group)} />
          ))
        }
      </Paged>
    </>
  );
}

/** The prompt may hold replies of its own, so the policy's turns are counted from the end. */
function split({ messages, turns }: RolloutSample): { prompt: Message[]; episode: Message[] } {
  const chat = messages as Message[];
  const replies = chat.flatMap(({ role }, index) => (role === "assistant" ? [index] : []));
  const start = replies[replies.length - turns] ?? chat.length;
  return { prompt: chat.slice(0, start), episode: chat.slice(start) };
}

function Group({ rollouts }: { rollouts: readonly RolloutSample[] }): VNode | null {
  const [first] = rollouts;
  if (!first) return null;
  const rewarded = rollouts.some(({ reward, error }) => reward !== null || error !== null);
  return (
    <div class="rollout-group">
      <h2>
        Group {first.group} <small>row {first.row_id}</small>
      </h2>
      <Messages messages={split(first).prompt} />
      {first.target !== null && <p class="text muted">Target: {first.target}</p>}
      <Table label={`Group ${first.group}`} rows={rollouts} columns={rewarded ? [...REPLY, ...VERDICT] : REPLY} />
    </div>
  );
}

const REPLY: readonly Column<RolloutSample>[] = [
  {
    header: "Reply",
    cell: (rollout) => (
      <>
        <Messages messages={split(rollout).episode} />
        {rollout.truncated && <small>Cut off. </small>}
        {rollout.error && <small class="bad">{rollout.error}</small>}
      </>
    ),
  },
  { header: "Tokens", numeric: true, cell: ({ tokens }) => tokens },
];

const shown = (value: number | null): string => (value === null ? "–" : figure(value));

const VERDICT: readonly Column<RolloutSample>[] = [
  {
    header: "Reward",
    numeric: true,
    cell: ({ reward, rewards }) => {
      const parts = Object.entries(rewards).map(([name, value]) => `${name} ${shown(value)}`);
      return (
        <>
          {shown(reward)}
          {parts.length > 1 && <small class="reward-parts">{parts.join("\n")}</small>}
        </>
      );
    },
  },
  {
    header: "Advantage",
    numeric: true,
    cell: ({ advantage }) => (
      <span class={advantage ? (advantage > 0 ? "good" : "bad") : "muted"}>{shown(advantage)}</span>
    ),
  },
];
