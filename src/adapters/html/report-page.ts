import { stringify } from "yaml";
import type { Run } from "../../domain/runs/run.ts";
import { collapsible, warnings } from "../drawing/blocks.ts";
import { type HtmlContent, html, type Markup } from "../drawing/markup.ts";
import { STYLES } from "../drawing/styles.ts";
import { excerpt } from "../scorecards/excerpt.ts";

/** Returns a self-contained HTML page. Its Content-Security-Policy allows only its own style sheet, by hash. */
export async function standalonePage(title: string, body: HtmlContent, styles: Markup = STYLES): Promise<string> {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(styles.toString()));
  const hash = btoa(String.fromCharCode(...new Uint8Array(digest)));
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-${hash}'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${styles}</style>
</head>
<body><main><h1>${title}</h1>${body}</main></body>
</html>
`.toString();
}

const MAX_SPEC_LENGTH = 6000;

export function specSection(title: string, { id, spec }: Run): Markup {
  return collapsible(
    html`${title} <small>${id}</small>`,
    html`<pre class="card">${excerpt(stringify(spec), MAX_SPEC_LENGTH)}</pre>`,
  );
}

/** Draws a run's warnings, preceded by the reason why it has no result, if it has none. */
export function runWarnings(run: Run): Markup {
  const stopped = run.result ? [] : [`The run ${run.error ? `failed. ${run.error.message}` : `is ${run.status}.`}`];
  return warnings([...stopped, ...run.warnings]);
}
