import { type Command, Option } from "commander";
import { TunesmithError } from "../../../domain/errors.ts";
import { ACCESS_NAMES, type ApiKey } from "../../../domain/operations/access/api-key.ts";
import { collect } from "../../../domain/page.ts";
import type { CliContext } from "../context.ts";
import { table } from "../table.ts";

const NO_KEYS = "No keys yet. Make one with: tunesmith keys create NAME";
const NONE_LEFT =
  "That was the last stored key. Unless TUNESMITH_API_KEY is set, a server on loopback now needs none, and any other refuses everyone.";

export function addKeyCommands(program: Command, context: CliContext): void {
  const keys = program.command("keys").description("make, list and revoke API keys");

  keys
    .command("create <name>")
    .description("make a key and print it, once; from then on the server needs one")
    .option("--read-only", "make a key that can change nothing and spend nothing")
    .addOption(new Option("--chat-only", "make a key that can only call models, for an app").conflicts("readOnly"))
    .action((name: string, { readOnly, chatOnly }: { readOnly?: boolean; chatOnly?: boolean }) =>
      context.connect(async ({ client, output }) => {
        const created = await client.createKey({ name, access: readOnly ? "read" : chatOnly ? "chat" : "full" });
        output.note(
          `Made ${created.id}, a ${ACCESS_NAMES[created.access]} key for ${name}. Keep it now: it is not shown again.`,
        );
        output.result(created, created.key);
      }),
    );

  keys
    .command("list")
    .description("list the keys, and when each was last used")
    .action(() =>
      context.connect(async ({ client, output }) => {
        output.list(await collect(client.keys()), keyTable, NO_KEYS);
      }),
    );

  keys
    .command("revoke <id>")
    .description("revoke a key for good, by its id or its name")
    .action((ref: string) =>
      context.connect(async ({ client, output }) => {
        const live = (await collect(client.keys())).filter(({ revoked_at }) => revoked_at === null);
        const revoked = await client.revokeKey(idOf(ref, live));
        output.result(revoked, `Revoked ${revoked.id} (${revoked.name}).`);
        if (live.length === 1 && live[0]?.id === revoked.id) output.warn(NONE_LEFT);
      }),
    );
}

function idOf(ref: string, live: readonly ApiKey[]): string {
  const named = live.filter(({ name }) => name === ref).map(({ id }) => id);
  if (/^k\d{3,}$/.test(ref) || named.length === 0) return ref;
  if (named.length === 1) return String(named[0]);
  throw new TunesmithError("conflict", `${named.join(" and ")} are named "${ref}". Give the id of one.`);
}

function keyTable(keys: readonly ApiKey[]): string {
  const minute = (time: string | null): string | undefined => time?.slice(0, 16).replace("T", " ");
  const rows = keys.map((key) => [
    key.id,
    key.name,
    ACCESS_NAMES[key.access],
    `...${key.ends_with}`,
    ...[key.created_at, key.last_used_at, key.revoked_at].map(minute),
  ]);
  return table([["ID", "NAME", "ACCESS", "KEY", "CREATED (UTC)", "LAST USED", "REVOKED"], ...rows]);
}
