import { TOKENS } from "../../src/app/tokens.ts";
import { gate, interceptAttempts } from "./attempts.ts";

/** Holds training at each of these steps until `cancelled` has asked `run` to stop. `logged` has every stored step. */
export function cancellingAt(steps: readonly number[], run = "e001") {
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
      return (await api.post(`/v1/runs/${run}/cancel`)).body;
    },
  };
}
