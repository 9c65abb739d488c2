/** With fewer, whatever else a turn does would take most of the time. */
const REQUESTS_A_TURN = 8;

/**
 * Lets waiting requests in a few to each turn of the event loop. Node accepts a single connection in a turn, and a run
 * needs several turns for a step. If a turn answered every busy client, both would wait for seconds.
 */
export function admission(): () => Promise<void> {
  const waiting: (() => void)[] = [];
  const admitSome = (): void => {
    for (const admit of waiting.splice(0, REQUESTS_A_TURN)) admit();
    if (waiting.length > 0) setImmediate(admitSome);
  };
  return () =>
    new Promise((admit) => {
      if (waiting.push(admit) === 1) setImmediate(admitSome);
    });
}
