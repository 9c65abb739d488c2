import "./playground.css";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { setQuery, useRoute } from "../../router.ts";
import { Field, ModelSuggestions } from "../../ui/forms.tsx";
import { EmptyState } from "../../ui/notices.tsx";
import { Page } from "../../ui/page.tsx";
import { type PlaygroundConversation, SIDES, useConversation } from "./conversation.ts";
import { Transcript } from "./transcript.tsx";

export function Playground(): VNode {
  const { query } = useRoute();
  const [system, setSystem] = useState(query.system ?? "");
  const [noSystem, setNoSystem] = useState(false);
  const models = { a: query.a?.trim() ?? "", b: query.b?.trim() ?? "" };
  const sampling = { temperature: numberIn(query.temperature), max_tokens: numberIn(query.max_tokens) };
  const conversation = useConversation({ models, system: noSystem ? null : system, sampling });

  const inUrl = (name: string) => ({
    value: query[name] ?? "",
    onInput: (event: { currentTarget: { value: string } }) => setQuery({ [name]: event.currentTarget.value }),
  });

  return (
    <Page title="Playground" subtitle="Ask two models the same thing. Each one sees only its own earlier replies.">
      <div class="playground">
        <div class="sides">
          {SIDES.map((side) => (
            <Field key={side} label={`Model ${side.toUpperCase()}`}>
              <input
                {...inUrl(side)}
                list="model-names"
                placeholder="A checkpoint, a configured model or a Hub id"
                autocomplete="off"
                autocapitalize="off"
                spellcheck={false}
              />
            </Field>
          ))}
          <ModelSuggestions id="model-names" />
        </div>
        <div class="sides">
          <div>
            <Field label="System prompt">
              <textarea
                rows={1}
                value={system}
                placeholder="Model's own"
                disabled={noSystem}
                onInput={(event) => setSystem(event.currentTarget.value)}
              />
            </Field>
            <label>
              <input
                type="checkbox"
                checked={noSystem}
                onChange={(event) => setNoSystem(event.currentTarget.checked)}
              />{" "}
              Use none
            </label>
          </div>
          <div class="sampling">
            <Field label="Temperature">
              <input {...inUrl("temperature")} type="number" min={0} step={0.1} placeholder="Model's own" />
            </Field>
            <Field label="Max tokens">
              <input {...inUrl("max_tokens")} type="number" min={1} placeholder="Model's own" />
            </Field>
          </div>
        </div>
        {conversation.turns.length > 0 ? (
          <Transcript turns={conversation.turns} />
        ) : (
          <EmptyState>
            Replies appear here, side by side. Try a checkpoint beside the model that it was trained from.
          </EmptyState>
        )}
        <Composer conversation={conversation} hasModel={SIDES.some((side) => models[side])} />
      </div>
    </Page>
  );
}

function numberIn(text: string | undefined): number | undefined {
  return text ? Number(text) : undefined;
}

function Composer({ conversation, hasModel }: { conversation: PlaygroundConversation; hasModel: boolean }): VNode {
  const { turns, busy, ask, retry, stop, clear } = conversation;
  const [prompt, setPrompt] = useState("");
  const canAsk = hasModel && !busy;
  const canSend = canAsk && prompt.trim() !== "";

  const submit = (event: Event): void => {
    event.preventDefault();
    if (!canSend) return;
    ask(prompt);
    setPrompt("");
  };
  const submitOnEnter = (event: KeyboardEvent): void => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
  };

  return (
    <form class="composer" onSubmit={submit}>
      <Field
        label="Message"
        hint={hasModel ? "Enter sends, and Shift+Enter starts a new line." : "Choose a model first."}
      >
        <textarea
          rows={2}
          value={prompt}
          onInput={(event) => setPrompt(event.currentTarget.value)}
          onKeyDown={submitOnEnter}
        />
      </Field>
      <div class="actions">
        <button type="submit" class="primary" aria-disabled={!canSend}>
          Send
        </button>
        <button type="button" aria-disabled={!busy} onClick={stop}>
          Stop
        </button>
        <button type="button" aria-disabled={!canAsk || turns.length === 0} onClick={() => canAsk && retry()}>
          Ask again
        </button>
        <button type="button" aria-disabled={busy || turns.length === 0} onClick={() => !busy && clear()}>
          Clear
        </button>
      </div>
    </form>
  );
}
