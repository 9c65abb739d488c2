import type { VNode } from "preact";
import { FIGURE_STYLES } from "../../drawing/figures/styles.ts";
import type { Markup } from "../../drawing/markup.ts";
import { STYLES } from "../../drawing/styles.ts";

// The HTML reports' CSS is nested under `.drawn`, so that it applies only to markup from the shared drawing code.
const sheet = new CSSStyleSheet();
sheet.replaceSync(`.drawn { ${STYLES} ${FIGURE_STYLES} }`);
document.adoptedStyleSheets = [sheet];

/**
 * Shows markup from the shared drawing code.
 * This is the only place where the page sets raw HTML, and it is escaped.
 */
export function MarkupView({ markup }: { markup: Markup }): VNode {
  return <div class="drawn" dangerouslySetInnerHTML={{ __html: markup.toString() }} />;
}
