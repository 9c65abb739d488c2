import type { VNode } from "preact";
import type { Caller } from "../../../domain/operations/access/api-key.ts";
import { forgetKey } from "../api.ts";
import { useResource } from "../hooks/use-resource.ts";

export function ReadOnlyNotice(): VNode | null {
  const caller = useResource<Caller>("/v1/keys/current").data;
  if (caller?.access !== "read") return null;
  return (
    <div class="notice read-only" role="note">
      <p>The key “{caller.key?.name}” is read-only. You can look and download, but not upload, run, change or chat.</p>
      <button type="button" onClick={forgetKey}>
        Use another key
      </button>
    </div>
  );
}
