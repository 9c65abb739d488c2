import { type ComponentType, h, type VNode } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { asError } from "../api.ts";
import { ErrorNotice } from "../ui/loaded.tsx";
import { Page } from "../ui/page.tsx";
import { matchPath } from "../urls.ts";
import { ROUTES } from "../views/routes.ts";

export function CurrentView({ path }: { path: string }): VNode {
  const [crash, reset] = useErrorBoundary((error) => console.error(error));
  if (crash) {
    return (
      <Page title="This view failed" subtitle="The fault is in the page. Your runs and data are not affected.">
        <ErrorNotice error={asError(crash)} retry={reset} />
      </Page>
    );
  }
  for (const [pattern, view] of Object.entries(ROUTES)) {
    const params = matchPath(pattern, path);
    if (params) return <>{h(view as ComponentType<object>, params)}</>;
  }
  return (
    <Page title="Page not found">
      <p>
        There is nothing at <code>{path}</code>. <a href="#/">Go to the runs</a>.
      </p>
    </Page>
  );
}
