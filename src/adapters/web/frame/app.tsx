import "./frame.css";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { connection } from "../api.ts";
import { useResource } from "../hooks.ts";
import { useRoute } from "../router.ts";
import { useStore } from "../store.ts";
import { CurrentView } from "./current-view.tsx";
import { KeyForm } from "./key-form.tsx";
import { ReadOnlyNotice } from "./read-only-notice.tsx";
import { ThemeToggle } from "./theme-toggle.tsx";

const SECTIONS = [
  { label: "Runs", path: "/", owns: /^\/($|runs)/ },
  { label: "Datasets", path: "/datasets", owns: /^\/datasets/ },
  { label: "Evals", path: "/evals", owns: /^\/(evals|compare|leaderboards)/ },
  { label: "Analysis", path: "/analysis", owns: /^\/analysis/ },
  { label: "Playground", path: "/playground", owns: /^\/playground/ },
];

export function App(): VNode {
  const { path } = useRoute();
  const state = useStore(connection);
  const main = useRef<HTMLElement>(null);
  const shown = useRef(path);
  // Notices the service's return even when the view has nothing to ask.
  useResource(state === "unreachable" ? (api) => api.currentKey() : undefined, []);

  // As after following a link to another document.
  useLayoutEffect(() => {
    if (shown.current === path) return;
    shown.current = path;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);

  // The URL's fragment holds the route, so the link must not replace it.
  const skip = (event: Event): void => {
    event.preventDefault();
    main.current?.focus();
  };

  return (
    <>
      {/* biome-ignore lint/a11y/useValidAnchor: it does lead to its target */}
      <a class="skip-link" href="#content" onClick={skip}>
        Skip to content
      </a>
      <header class="top-bar">
        <a class="brand" href="#/">
          <img src="/web/icon.svg" alt="" width="24" height="24" />
          tunesmith
        </a>
        <nav aria-label="Main">
          {SECTIONS.map(({ label, path: to, owns }) => (
            <a key={to} href={`#${to}`} aria-current={owns.test(path) ? "page" : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <a class="api-link" href="/docs">
          API
        </a>
        <ThemeToggle />
      </header>
      <main id="content" ref={main} tabIndex={-1}>
        {state !== "unauthorized" && <ReadOnlyNotice />}
        {state === "unauthorized" ? <KeyForm /> : <CurrentView key={path} path={path} />}
      </main>
      <div role="status">
        {state === "unreachable" && <p class="reconnecting">The service is unavailable. Reconnecting…</p>}
      </div>
    </>
  );
}
