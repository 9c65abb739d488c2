import type { VNode } from "preact";
import { Store, useStore } from "../store.ts";

const THEME_ITEM = "tunesmith.theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = (): string => (prefersDark.matches ? "dark" : "light");

const theme = new Store("light");

function applyTheme(): void {
  const name = localStorage.getItem(THEME_ITEM) ?? systemTheme();
  document.documentElement.dataset.theme = name;
  theme.set(name);
}

applyTheme();
prefersDark.addEventListener("change", applyTheme);

export function ThemeToggle(): VNode {
  const other = useStore(theme) === "dark" ? "light" : "dark";
  const toggle = (): void => {
    // Going back to the system's theme goes back to following it.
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
