import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { stringify } from "yaml";
import type { Fault } from "../../../../domain/errors.ts";
import { storedApiKey } from "../../api.ts";
import { Tabs } from "../../ui/tabs.tsx";
import { curlCommand } from "./curl.ts";
import type { Spec } from "./draft.ts";

export function RequestPreview({ spec, unreadable }: { spec: Spec; unreadable: readonly Fault[] }): VNode {
  const yaml = stringify(spec, { lineWidth: 0 });
  const curl = curlCommand(location.origin, spec, storedApiKey() !== undefined);
  return (
    <section class="request-preview panel" aria-label="The same request">
      <h2>The same request</h2>
      <Tabs
        tabs={[
          { id: "yaml", label: "YAML", render: () => <Copyable text={yaml} /> },
          { id: "curl", label: "curl", render: () => <Copyable text={curl} /> },
        ]}
      />
      {unreadable.length > 0 && (
        <small class="bad">Left out until it can be read: {unreadable.map(({ where }) => where).join(", ")}.</small>
      )}
    </section>
  );
}

/** A page served over plain HTTP to another machine has no clipboard, and so no button. */
function Copyable({ text }: { text: string }): VNode {
  const [copied, setCopied] = useState<string>();
  return (
    <>
      <pre>{text}</pre>
      {isSecureContext && (
        <button type="button" onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(text))}>
          {copied === text ? "Copied" : "Copy"}
        </button>
      )}
    </>
  );
}
