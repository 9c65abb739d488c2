import "./frame.css";
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { hasCode, TunesmithError } from "../../../domain/errors.ts";
import { client, connection, forgetApiKey, storeApiKey } from "../api.ts";
import { useFormAction, useResource } from "../hooks.ts";
import { useRoute } from "../router.ts";
import { ObservableValue, useStore } from "../store.ts";
import { Field } from "../ui/forms.tsx";
import { Page } from "../ui/page.tsx";
import { CurrentView } from "./routes.tsx";

const SECTIONS = [
  { label: "Runs", path: "/", pattern: /^\/($|runs)/ },
  { label: "Datasets", path: "/datasets", pattern: /^\/datasets/ },
  { label: "Evals", path: "/evals", pattern: /^\/(evals|compare|leaderboards)/ },
  { label: "Analysis", path: "/analysis", pattern: /^\/analysis/ },
  { label: "Playground", path: "/playground", pattern: /^\/playground/ },
];

export function App(): VNode {
  const { path } = useRoute();
  const state = useStore(connection);
  const main = useRef<HTMLElement>(null);
  const shown = useRef(path);
  // Polls an unreachable service, so that the page notices its return even if the view makes no requests.
  useResource(state === "unreachable" ? (api) => api.currentKey() : undefined, []);

  // A change of view resets the focus and the scroll position, as loading a new document would.
  useLayoutEffect(() => {
    if (shown.current === path) return;
    shown.current = path;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [path]);

  // The URL's fragment holds the route, so the skip link must not replace it.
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
          {SECTIONS.map(({ label, path: to, pattern }) => (
            <a key={to} href={`#${to}`} aria-current={pattern.test(path) ? "page" : undefined}>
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
        {state === "unauthorized" ? <ApiKeyForm /> : <CurrentView key={path} path={path} />}
      </main>
      <div role="status">
        {state === "unreachable" && <p class="reconnecting">The service is unavailable. Reconnecting…</p>}
      </div>
    </>
  );
}

const THEME_ITEM = "tunesmith.theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = (): string => (prefersDark.matches ? "dark" : "light");

const theme = new ObservableValue("light");

function applyTheme(): void {
  const name = localStorage.getItem(THEME_ITEM) ?? systemTheme();
  document.documentElement.dataset.theme = name;
  theme.set(name);
}

applyTheme();
prefersDark.addEventListener("change", applyTheme);

function ThemeToggle(): VNode {
  const other = useStore(theme) === "dark" ? "light" : "dark";
  const toggle = (): void => {
    // Choosing the system's theme clears the stored choice, so that the page follows the system again.
    if (other === systemTheme()) localStorage.removeItem(THEME_ITEM);
    else localStorage.setItem(THEME_ITEM, other);
    applyTheme();
  };
  return (
    <button type="button" class="theme-toggle" title={`Switch to the ${other} theme`} onClick={toggle}>
      <svg viewBox="0 0 20 20" role="img" aria-label={`Switch to the ${other} theme`}>
        <circle cx="10" cy="10" r="7.5" fill="none" stroke="currentColor" stroke-width="1.5" />
        <path d="M10 2.5a7.5 7.5 0 0 1 0 15z" fill="currentColor" />
      </svg>
    </button>
  );
}

/**
 * The characters that an HTTP header can hold. `fetch` rejects others, which would look like an unreachable service.
 */
const HEADER_CHARACTERS = /^[ -~]+$/;
const WRONG_KEY = "That key is wrong, or has been revoked.";

function ApiKeyForm(): VNode {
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

function ReadOnlyNotice(): VNode | null {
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
