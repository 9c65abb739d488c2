import { z } from "zod";

/** Also as text with commas, which is how a variable holds a list. */
function listOf<Item extends z.ZodType>(item: Item): z.ZodDefault<z.ZodType<z.output<Item>[]>> {
  const split = (value: unknown): unknown => (typeof value === "string" ? value.trim().split(/\s*,\s*/) : value);
  return z.preprocess(split, z.array(item)).default([]);
}

const hostSchema = z
  .string()
  .toLowerCase()
  .regex(/^([\w.-]+|\[[\da-f:]+\])(:\d+)?$/, "expected a name such as tunesmith.example.com, with a port or without.");

const addressSchema = z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()], "expected an IP address or a CIDR range.");

export const serverSettingsSchema = z.strictObject({
  host: z.string().min(1).default("127.0.0.1"),
  port: z.int().min(0).max(65535).default(7463),
  allowed_hosts: listOf(hostSchema).describe("The names by which clients and browsers reach the server"),
  trusted_proxies: listOf(addressSchema).describe("Whose X-Forwarded-* headers are believed"),
});
export type ServerSettings = z.infer<typeof serverSettingsSchema>;

export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}

/** A server on loopback that has a name is behind a proxy or a tunnel. */
export function isReachableByOthers({ host, allowed_hosts }: ServerSettings): boolean {
  return !isLoopback(host) || allowed_hosts.length > 0;
}
