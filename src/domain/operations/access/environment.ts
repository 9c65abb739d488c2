/** Environment variables, by name. They hold the secrets, so they are never logged or stored. */
export type EnvVars = Readonly<Record<string, string | undefined>>;
