import type { VNode } from "preact";
import type { Dataset, DatasetOrigin } from "../../../../domain/data/datasets/dataset.ts";
import type { LineageNode } from "../../../../domain/operations/lineage.ts";
import { useResource } from "../../hooks.ts";
import { href } from "../../router.ts";
import { ResourceView } from "../../ui/notices.tsx";
import { datasetPath, refOf } from "./dataset-names.ts";

export function OriginLabel({ origin }: { origin: DatasetOrigin }): VNode {
  switch (origin.type) {
    case "upload":
      return <>uploaded</>;
    case "hub":
      return <>{`${origin.id} (${origin.split}) on the Hub`}</>;
    case "derived":
      return <>derived</>;
    case "chats":
      return <>stored chats</>;
    case "eval":
      return <>rows of the eval {origin.eval}</>;
    case "tune":
      return (
        <>
          {origin.part} rows of <a href={href(`/runs/${origin.run}`)}>{origin.run}</a>
        </>
      );
    case "pipeline":
      return (
        <>
          {origin.partial ? "trial of pipeline" : "pipeline"} <a href={href(`/runs/${origin.run}`)}>{origin.run}</a>
        </>
      );
  }
}

export function Lineage({ dataset }: { dataset: Dataset }): VNode {
  const name = refOf(dataset);
  const root = useResource((api) => api.lineage({ type: "dataset", name }), [name]);
  return (
    <ResourceView resource={root}>
      {(node) => (
        <>
          <p class="muted">
            {node.from.length > 0
              ? "Each item lists the items that it was made from."
              : "This dataset was not made from anything else that this service holds."}
          </p>
          <ul class="lineage">{drawNode(node)}</ul>
        </>
      )}
    </ResourceView>
  );
}

function drawNode({ type, name, role, facts, repeated, from }: LineageNode): VNode {
  const path = type === "dataset" ? datasetPath(name) : type === "run" && `/runs/${name}`;
  const details = Object.entries(facts).flatMap(([key, value]) => (value === name ? [] : `${key}: ${value}`));
  return (
    <li>
      {role} {type} <strong>{path ? <a href={href(path)}>{name}</a> : name}</strong>
      <small>{repeated ? "See above" : details.join(" · ")}</small>
      {from.length > 0 && <ul>{from.map(drawNode)}</ul>}
    </li>
  );
}
