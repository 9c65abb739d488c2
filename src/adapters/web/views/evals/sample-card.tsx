import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Message } from "../../../../domain/chat/message.ts";
import { questionOf, shownReply, shownTargets } from "../../../../domain/evaluation/exports/eval-report.ts";
import type { EvalSample } from "../../../../domain/evaluation/sample.ts";
import type { Score } from "../../../../domain/scoring/score.ts";
import { withVisibleControls } from "../../../../domain/text/controls.ts";
import { excerpt } from "../../../scorecards/excerpt.ts";
import { Messages } from "../../ui/messages.tsx";

export function SampleQuestion({ sample }: { sample: EvalSample }): VNode {
  const { row_id, repeat, input } = sample;
  const targets = shownTargets(sample);
  return (
    <div>
      <h3>
        Row {row_id}
        {repeat > 0 && `, repeat ${repeat + 1}`}
      </h3>
      <LongText text={questionOf(sample)} />
      {targets.length > 0 && (
        <div class="target">
          <small>Target</small> <LongText text={targets.join("\n")} />
        </div>
      )}
      {input.length > 1 && (
        <LazyDetails summary={`All ${input.length} messages`}>
          <Messages messages={input as Message[]} />
        </LazyDetails>
      )}
    </div>
  );
}

interface SampleReplyProps {
  readonly title: string;
  readonly sample: EvalSample;
  readonly scores: Readonly<Record<string, Score>>;
}

export function SampleReply({ title, sample, scores }: SampleReplyProps): VNode {
  const { reasoning, truncated, error } = sample;
  const output = shownReply(sample);
  return (
    <div class="reply">
      <small>
        {title}
        {truncated && " · cut off at max_tokens"}
      </small>
      {reasoning && (
        <LazyDetails summary="Reasoning">
          <div class="text muted">{reasoning}</div>
        </LazyDetails>
      )}
      {output ? <LongText text={output} /> : !error && <div class="muted">(empty)</div>}
      {error && <div class="text bad">{error}</div>}
      {Object.entries(scores).map(([name, score]) => (
        <ScoreDetails key={name} name={name} score={score} />
      ))}
    </div>
  );
}

function ScoreDetails({ name, score: { value, extracted, reason, details } }: { name: string; score: Score }): VNode {
  const tone = value === 1 ? "good" : value === 0 ? "bad" : "muted";
  return (
    <div class="mark">
      <b class={`score ${tone}`}>
        {name}: {value === null ? "unscored" : Number(value.toFixed(3))}
      </b>{" "}
      {extracted === null && <small>no answer found</small>}
      {extracted && (
        <small>
          read as <code>{excerpt(extracted, 200)}</code>
        </small>
      )}
      {reason && <LongText text={reason} />}
      {details !== undefined && (
        <LazyDetails summary="Details">
          <pre>{JSON.stringify(details, null, 2)}</pre>
        </LazyDetails>
      )}
    </div>
  );
}

function LongText({ text }: { text: string }): VNode {
  const [open, setOpen] = useState(false);
  const [short, whole] = [excerpt(text), withVisibleControls(text)];
  return (
    <div class="text">
      {open ? whole : short}{" "}
      {short !== whole && (
        <button type="button" class="more" aria-expanded={open} onClick={() => setOpen(!open)}>
          {open ? "Show less" : "Show all"}
        </button>
      )}
    </div>
  );
}

/** A `<details>` element that renders its content only while open, because a page of long prompts is slow to render. */
function LazyDetails({ summary, children }: { summary: string; children: ComponentChildren }): VNode {
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{summary}</summary>
      {open && children}
    </details>
  );
}
