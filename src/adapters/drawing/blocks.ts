import { type HtmlContent, html, type Markup } from "./markup.ts";

/** Draws a table whose first column holds row headers. A wide table scrolls sideways without moving the page. */
export function table(head: readonly HtmlContent[], rows: readonly (readonly HtmlContent[])[]): Markup {
  const body = rows.map(
    ([name, ...cells]) => html`<tr><th scope="row">${name}</th>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`,
  );
  const names = head.map((name) => html`<th scope="col">${name}</th>`);
  return html`<div class="scroll" tabindex="0"><table><thead><tr>${names}</tr></thead><tbody>${body}</tbody></table></div>`;
}

/** Draws a definition list of names and values. A pair with no value is left out. */
export function definitionList(pairs: readonly (readonly [name: string, value: HtmlContent])[]): Markup {
  const known = pairs.filter(([, value]) => value !== null && value !== undefined && value !== false);
  return html`<dl>${known.map(([name, value]) => html`<dt>${name}</dt><dd>${value}</dd>`)}</dl>`;
}

export function collapsible(summary: HtmlContent, body: HtmlContent, { open = false } = {}): Markup {
  return html`<details${open && html` open`}><summary>${summary}</summary>${body}</details>`;
}

export function warnings(messages: readonly string[]): Markup {
  return html`${messages.map((message) => html`<p class="warning">${message}</p>`)}`;
}
