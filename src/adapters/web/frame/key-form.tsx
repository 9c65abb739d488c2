import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import { client, storeApiKey } from "../api.ts";
import { useAction } from "../hooks.ts";
import { Field } from "../ui/field.tsx";
import { Page } from "../ui/page.tsx";

/** What a header can carry. `fetch` refuses anything else, which would look like a service that is down. */
const SENDABLE = /^[ -~]+$/;
const WRONG_KEY = "That key is wrong, or has been revoked.";

export function KeyForm(): VNode {
  const [key, setKey] = useState("");
  // Any request that is let in unlocks the page.
  const unlock = useAction(async () => {
    if (!SENDABLE.test(key.trim())) throw new TunesmithError("unauthorized", WRONG_KEY);
    storeApiKey(key.trim());
    await client().runs().page({ limit: 1 });
  });
  const refused = hasCode(unlock.error, "unauthorized");
  const submit = (event: Event): void => {
    event.preventDefault();
    unlock.run();
  };
  return (
    <form class="key-form" onSubmit={submit}>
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
