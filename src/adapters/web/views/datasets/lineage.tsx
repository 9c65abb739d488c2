import type { VNode } from "preact";
import type { Dataset, DatasetOrigin } from "../../../../domain/data/datasets/dataset.ts";
import type { LineageNode } from "../../../../domain/operations/lineage.ts";
import { useResource } from "../../hooks.ts";
import { href } from "../../router.ts";
import { Loaded } from "../../ui/loaded.tsx";
import { datasetPath, refOf } from "./paths.ts";

export function OriginOf({ origin }: { origin: DatasetOrigin }): VNode {
  switch (origin.type) {
    case "upload":
      return <>uploaded</>;
    case "hub":
      return <>{`${origin.id} (${origin.split}) on the Hub`}</>;
    case "derived":
      return <>derived</>;
    case "eval":
      return <>rows of the eval {origin.eval}</>;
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
    <Loaded resource={root}>
      {(node) => (
        <>
          <p class="muted">
            {node.from.length > 0
              ? "Under each thing is what it was made from."
              : "It was not made from anything else that this service holds."}
          </p>
          <ul class="lineage">{drawNode(node)}</ul>
        </>
      )}
    </Loaded>
  );
}

function drawNode({ type, name, role, facts, repeated, from }: LineageNode): VNode {
  const path = type === "dataset" ? datasetPath(name) : type === "run" && `/runs/${name}`;
  const told = Object.entries(facts).flatMap(([key, value]) => (value === name ? [] : `${key}: ${value}`));
  return (
    <li>
      {role} {type} <strong>{path ? <a href={href(path)}>{name}</a> : name}</strong>
      <small>{repeated ? "See above" : told.join(" · ")}</small>
      {from.length > 0 && <ul>{from.map(drawNode)}</ul>}
    </li>
  );
}
