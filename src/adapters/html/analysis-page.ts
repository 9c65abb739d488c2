import type { AnalysisReport } from "../../domain/analysis/report.ts";
import { drawOperation, operationTitle, TOKEN_SYMBOLS_NOTE } from "../drawing/figures/figure.ts";
import { note } from "../drawing/figures/formatting.ts";
import { FIGURE_STYLES } from "../drawing/figures/styles.ts";
import { html } from "../drawing/markup.ts";
import { STYLES } from "../drawing/styles.ts";
import { runWarnings, specSection, standalonePage } from "./report-page.ts";

export function analysisPage({ run, spec, operations }: AnalysisReport): Promise<string> {
  const contents = operations.map(
    ({ name }, i) => html`${i > 0 && " · "}<a class="accent" href="#op-${i}">${operationTitle(name)}</a>`,
  );
  const body = [
    html`<p class="muted">${[run.id, spec.dataset, run.created_at.slice(0, 10)].filter(Boolean).join(" · ")}</p>`,
    runWarnings(run),
    operations.length > 1 && html`<nav><p>${contents}</p></nav>`,
    operations.map(
      (operation, i) => html`<h2 id="op-${i}">${operationTitle(operation.name)}</h2>${drawOperation(operation)}`,
    ),
    html`<h2>Settings</h2>`,
    specSection("The resolved spec", run),
    note(TOKEN_SYMBOLS_NOTE),
  ];
  return standalonePage(`Inside ${spec.model}`, body, html`${STYLES}${FIGURE_STYLES}`);
}
