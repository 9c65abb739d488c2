export interface DatabaseState {
  /** Such as `PostgreSQL 17.2`. */
  readonly server: string;
  /** The last migration, if there has been one. */
  readonly schema: string | undefined;
  /** How many are yet to be applied. */
  readonly pending: number;
  /** API keys that have not been revoked. */
  readonly liveKeys: number;
}
