import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { drawOperation } from "../../../drawing/figures/operation.ts";
import { client, saveFile } from "../../api.ts";
import { useAction, useResource } from "../../hooks.ts";
import { Drawn } from "../../ui/drawn.tsx";
import { ErrorNotice, Loaded } from "../../ui/loaded.tsx";

export function Operation({ run, name }: { run: string; name: string }): VNode {
  const resource = useResource((api) => api.operation(run, name), [run, name]);
  // The view is drawn again at each report of progress, and a heat map has thousands of cells.
  const markup = useMemo(() => resource.data && drawOperation(resource.data), [resource.data]);
  const save = useAction((file: string) => saveFile(file, client().operationFile(run, name, file)));
  return (
    <Loaded resource={resource}>
      {({ files }) => (
        <>
          {markup && <Drawn markup={markup} />}
          <div class="actions">
            {files.map((file) => (
              <button key={file} type="button" onClick={() => save.run(file)}>
                Download {file}
              </button>
            ))}
          </div>
          <ErrorNotice error={save.error} />
        </>
      )}
    </Loaded>
  );
}
