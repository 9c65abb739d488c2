import type { ComponentChildren, VNode } from "preact";
import type { Resource } from "../hooks.ts";

interface LoadedProps<T> {
  readonly resource: Resource<T>;
  readonly children: (data: T) => ComponentChildren;
}

export function Loaded<T>({ resource: { data, error, reload }, children }: LoadedProps<T>): VNode {
  if (error) return <ErrorNotice error={error} retry={reload} />;
  if (data !== undefined) return <>{children(data)}</>;
  return (
    <p class="loading" role="status">
      Loading…
    </p>
  );
}

/** Draws nothing without an error. */
export function ErrorNotice({
  error,
  retry,
}: {
  error?: { message: string } | null;
  retry?: () => void;
}): VNode | null {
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

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <div class="empty">{children}</div>;
}
