/** Runs `work` once no other process's work under this mutex is running. The work itself must not use the database. */
export type Mutex = <T>(work: () => Promise<T>) => Promise<T>;
