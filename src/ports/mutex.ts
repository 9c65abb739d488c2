/** Runs `work` under a lock that all processes share. The work itself must not use the database. */
export type Mutex = <T>(work: () => Promise<T>) => Promise<T>;
