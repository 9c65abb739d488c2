import { TOKENS } from "../../src/app/tokens.ts";
import { gate, interceptAttempts } from "./attempts.ts";

/** Holds e001 at each of these steps until `cancelled` has asked it to stop. `logged` has every step that is stored. */
export function cancellingAt(steps: readonly number[]) {
  const logged: number[] = [];
  const gates = steps.map(() => gate());
  let next = 0;
  const intercept = interceptAttempts("addMetrics", async (write, { step }) => {
    logged.push(step);
    await gates[steps.indexOf(step)]?.wait();
    return write();
  });
  return {
    logged,
    rebind(container) {
      intercept(container);
      const queue = container.get(TOKENS.queue);
      const askToStop = queue.askToStop.bind(queue);
      queue.askToStop = (id) => askToStop(id).finally(gates[next++].open);
    },
    async cancelled(api) {
      await gates[next].reached;
      return (await api.post("/v1/runs/e001/cancel")).body;
    },
  };
}
