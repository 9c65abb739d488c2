import type { ComponentChildren, VNode } from "preact";
import type { FetchState } from "../hooks.ts";

interface ResourceViewProps<T> {
  readonly resource: FetchState<T>;
  readonly children: (data: T) => ComponentChildren;
}

export function ResourceView<T>({ resource: { data, error, reload }, children }: ResourceViewProps<T>): VNode {
  if (error) return <ErrorNotice error={error} retry={reload} />;
  if (data === undefined) return <Loading />;
  return <>{children(data)}</>;
}

export function Loading(): VNode {
  return (
    <p class="loading" role="status">
      Loading…
    </p>
  );
}

type ErrorNoticeProps = { error?: { message: string } | null; retry?: () => void };

/** Shows an error's message, or nothing if there is no error. */
export function ErrorNotice({ error, retry }: ErrorNoticeProps): VNode | null {
  if (!error) return null;
  return (
    <div class="notice error" role="alert">
      <p>{error.message}</p>
      {retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

export function EmptyState({ children }: { children: ComponentChildren }): VNode {
  return <div class="empty">{children}</div>;
}

export function Warnings({ messages }: { messages: readonly string[] }): VNode {
  return (
    <>
      {messages.map((message) => (
        <div key={message} class="notice">
          <p>{message}</p>
        </div>
      ))}
    </>
  );
}
