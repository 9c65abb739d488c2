import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import { client, forgetApiKey, storeApiKey } from "../api.ts";
import { useFormAction, useResource } from "../hooks.ts";
import { Field } from "../ui/forms.tsx";
import { Page } from "../ui/page.tsx";

/**
 * The characters that an HTTP header can hold. `fetch` rejects others, which would look like an unreachable service.
 */
const HEADER_CHARACTERS = /^[ -~]+$/;
const WRONG_KEY = "That key is wrong, or has been revoked.";

export function ApiKeyForm(): VNode {
  const [key, setKey] = useState("");
  // Any request that the service accepts updates `connection`, which closes this form.
  const unlock = useFormAction(async () => {
    if (!HEADER_CHARACTERS.test(key.trim())) throw new TunesmithError("unauthorized", WRONG_KEY);
    storeApiKey(key.trim());
    await client().runs().page({ limit: 1 });
  });
  const refused = hasCode(unlock.error, "unauthorized");
  return (
    <form class="key-form" onSubmit={unlock.submit}>
      <Page title="This service needs a key">
        <Field
          label="API key"
          hint="Whoever runs the service makes one with “tunesmith keys create NAME”. It is kept until you close this tab."
          error={refused ? WRONG_KEY : unlock.error?.message}
        >
          <input type="password" required value={key} onInput={(event) => setKey(event.currentTarget.value)} />
        </Field>
        <button type="submit" class="primary" disabled={unlock.busy}>
          Continue
        </button>
      </Page>
    </form>
  );
}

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
