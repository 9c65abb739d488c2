import type { VNode } from "preact";
import { forgetApiKey } from "../api.ts";
import { useResource } from "../hooks.ts";

export function ReadOnlyNotice(): VNode | null {
  const caller = useResource((api) => api.currentKey(), []).data;
  if (caller?.access !== "read") return null;
  return (
    <div class="notice read-only" role="note">
      <p>The key “{caller.key?.name}” is read-only. You can look and download, but not upload, run, change or chat.</p>
      <button type="button" onClick={forgetApiKey}>
        Use another key
      </button>
    </div>
  );
}
