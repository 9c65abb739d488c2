/** Each undoes a step of starting. They are run last first. */
export type Cleanups = (() => unknown)[];

export async function orCleanUp<T>(start: (cleanups: Cleanups) => Promise<T>): Promise<T> {
  const cleanups: Cleanups = [];
  try {
    return await start(cleanups);
  } catch (error) {
    await cleanUp(cleanups);
    throw error;
  }
}

export async function cleanUp(cleanups: Cleanups): Promise<void> {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}
