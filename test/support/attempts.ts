import { TOKENS } from "../../src/app/tokens.ts";

/** Holds the first caller of `wait` until it is opened. */
export function gate() {
  let [arrive, open] = [() => {}, () => {}];
  const reached = new Promise<void>((resolve) => {
    arrive = resolve;
  });
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  const wait = () => {
    arrive();
    return opened;
  };
  return { reached, wait, open };
}

/** A `rebind` that puts `around` in place of one kind of write, on every attempt. */
export function interceptAttempts(method: string, around: (write: () => Promise<void>, argument) => Promise<void>) {
  return (container) => {
    const store = container.get(TOKENS.runStore);
    const claim = store.claim.bind(store);
    store.claim = async (...args) => {
      const attempt = await claim(...args);
      const write = attempt?.[method].bind(attempt);
      if (attempt) attempt[method] = (argument) => around(() => write(argument), argument);
      return attempt;
    };
  };
}

export const untimed = (metrics: object[]) =>
  metrics.map((step) => Object.fromEntries(Object.entries(step).filter(([name]) => !name.startsWith("time/"))));
