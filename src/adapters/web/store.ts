import { useEffect, useState } from "preact/hooks";

/** An observable value that is shared between components. */
export class ObservableValue<T> {
  private readonly listeners = new Set<(value: T) => void>();

  constructor(private current: T) {}

  get value(): T {
    return this.current;
  }

  set(value: T): void {
    if (value === this.current) return;
    this.current = value;
    for (const listener of this.listeners) listener(value);
  }

  /** Calls `listener` on each change, and returns the function that unsubscribes it. */
  subscribe(listener: (value: T) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

export function useStore<T>(store: ObservableValue<T>): T {
  const [, redraw] = useState(store.value);
  useEffect(() => {
    // Effects run after the render, so the value may have changed in between.
    redraw(store.value);
    return store.subscribe(redraw);
  }, [store]);
  return store.value;
}
