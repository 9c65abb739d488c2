import type { Container } from "inversify";
import { RunKinds } from "../../src/app/runs/kinds.ts";
import type { RunContext } from "../../src/app/runs/run-context.ts";

/** The spec of a run whose work a test supplies. It borrows the name of a real kind, and gets the ids t001, t002... */
export const PARENT = { kind: "analysis", model: "builtin/tiny", prompts: ["Hi"], ops: ["loss"] };

/** A `rebind` that makes `work` the work of every PARENT run. */
export function parentKind(work: (run: RunContext, container: Container) => Promise<object | undefined>) {
  return (container: Container) => {
    const kinds = container.get(RunKinds);
    const named = kinds.named.bind(kinds);
    const parent = {
      idPrefix: "t",
      prepare: async (spec) => ({ spec, models: {}, warnings: [] }),
      execute: async (_spec, run) => (await work(run, container)) ?? {},
    };
    kinds.named = (name) => (name === PARENT.kind ? parent : named(name));
  };
}

export async function childrenOf(api, id = "t001") {
  const { data } = await api.get(`/v1/runs?parent=${id}`);
  return data.map((child) => `${child.id} ${child.status}`).reverse();
}
