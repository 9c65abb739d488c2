export interface DatabaseState {
  /** The database product and version, such as `PostgreSQL 17.2`. */
  readonly server: string;
  /** The name of the last migration applied, if any. */
  readonly schema: string | undefined;
  /** The number of migrations that have not been applied yet. */
  readonly pending: number;
  /** The number of API keys that have not been revoked. */
  readonly liveKeys: number;
}
