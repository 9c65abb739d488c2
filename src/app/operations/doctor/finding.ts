export interface Finding {
  /** What was looked at, such as `disk` or `providers.router`. */
  readonly check: string;
  /** With `failed`, the service will not start or some work will not run. With `warning`, it may come to that. */
  readonly status: "ok" | "warning" | "failed";
  /** What was found, and unless that is ok, what to do. It never holds a secret. */
  readonly message: string;
}

export const ok = (check: string, message: string): Finding => ({ check, status: "ok", message });
export const warning = (check: string, message: string): Finding => ({ check, status: "warning", message });
export const failed = (check: string, message: string): Finding => ({ check, status: "failed", message });
