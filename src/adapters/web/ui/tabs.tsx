import type { ComponentChildren, VNode } from "preact";
import { useId } from "preact/hooks";
import { useQuery } from "../router.ts";

export interface Tab {
  /** The tab's name in the URL's query. */
  readonly id: string;
  readonly label: string;
  readonly render: () => ComponentChildren;
}

/** Shows a row of tabs. The selected tab is kept in the URL's query under `param`, and defaults to the first. */
export function Tabs({ tabs, param = "tab" }: { tabs: readonly Tab[]; param?: string }): VNode {
  const prefix = useId();
  const [wanted, choose] = useQuery(param, tabs[0]?.id);
  const chosen = tabs.find(({ id }) => id === wanted) ?? tabs[0];

  const move = (event: KeyboardEvent, from: number): void => {
    const to = { ArrowLeft: from - 1, ArrowRight: (from + 1) % tabs.length, Home: 0, End: -1 }[event.key];
    const tab = to === undefined ? undefined : tabs.at(to);
    if (!tab) return;
    event.preventDefault();
    choose(tab.id);
    document.getElementById(`${prefix}-${tab.id}`)?.focus();
  };

  return (
    <>
      <div class="tabs" role="tablist">
        {tabs.map((tab, index) => (
          <button
            key={tab.id}
            id={`${prefix}-${tab.id}`}
            type="button"
            role="tab"
            aria-selected={tab === chosen}
            tabIndex={tab === chosen ? 0 : -1}
            onClick={() => choose(tab.id)}
            onKeyDown={(event) => move(event, index)}
          >
            {tab.label}
          </button>
        ))}
      </div>
      <div key={chosen?.id} role="tabpanel" aria-labelledby={`${prefix}-${chosen?.id}`}>
        {chosen?.render()}
      </div>
    </>
  );
}
