/**
 * Lets waiting requests in one at a time, a turn of the event loop apart. Node accepts a single connection in a turn,
 * and a run needs several turns for a step. If a turn answered every busy client, both would wait for seconds.
 */
export function onePerTurn(): () => Promise<void> {
  const waiting: (() => void)[] = [];
  const admitNext = (): void => {
    waiting.shift()?.();
    if (waiting.length > 0) setImmediate(admitNext);
  };
  return () =>
    new Promise((admit) => {
      if (waiting.push(admit) === 1) setImmediate(admitNext);
    });
}
