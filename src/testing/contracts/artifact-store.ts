import { expect, test } from "vitest";
import type { ArtifactStore } from "../../ports/artifact-store.ts";
import { present } from "./fixtures.ts";

export async function listed(store: ArtifactStore, folder: string): Promise<Record<string, number>> {
  const sizes: Record<string, number> = {};
  for await (const { key, bytes } of store.list(folder)) {
    expect(sizes[key], `${key} is listed twice`).toBeUndefined();
    sizes[key] = bytes;
  }
  return sizes;
}

const text = async (store: ArtifactStore, key: string) => new TextDecoder().decode(await store.read(key));

/** `place` makes an empty place, and gives a way to open it, once for each process that would share it. */
export function artifactStoreContract(place: () => Promise<() => Promise<ArtifactStore>>): void {
  const open = async () => (await place())();

  test("racing writers leave one of their writes whole, and nothing else", async () => {
    const openShared = await place();
    const contents = ["a".repeat(300_000), "b", "c".repeat(200_000), "d".repeat(100_000)];
    const stores = await Promise.all(contents.map(openShared));
    await Promise.all(stores.map((store, index) => store.write("runs/e001/file", present(contents[index]))));
    const kept = await text(present(stores[0]), "runs/e001/file");
    expect(contents.includes(kept)).toBe(true);
    expect(await listed(present(stores[1]), "")).toEqual({ "runs/e001/file": kept.length });
  });

  test("keeps any bytes, a view into a larger buffer, and an empty file", async () => {
    const store = await open();
    const view = Uint8Array.from({ length: 600 }, (_, index) => index).subarray(7, 519);
    await store.write("view", view);
    await store.write("empty", "was here");
    await store.write("empty", "");
    expect([...(await store.read("view"))]).toEqual([...view]);
    expect(await store.read("empty")).toHaveLength(0);
    expect(await listed(store, "")).toEqual({ view: 512, empty: 0 });
  });

  test("removes one file and leaves its neighbours, and does not mind if it is missing", async () => {
    const store = await open();
    for (const key of ["a/file", "a/file2"]) await store.write(key, "x");
    for (const key of ["a/file", "a/file", "b/file"]) await store.remove(key);
    expect(await listed(store, "")).toEqual({ "a/file2": 1 });
  });

  test("takes odd characters in keys literally", async () => {
    const store = await open();
    const names = [
      "a b",
      "a+b",
      "a%20b",
      "100%",
      "%2e%2e",
      "q?x=1&y#z",
      "<&amp;>\"'",
      "(!*)",
      "é語😀",
      " 007 ",
      "a\nb",
      "..a",
    ];
    const keys = names.map((name) => `${name}/${name}`);
    for (const key of keys) await store.write(key, key);
    expect(await Promise.all(keys.map((key) => text(store, key)))).toEqual(keys);
    expect(await listed(store, "")).toEqual(Object.fromEntries(keys.map((key) => [key, Buffer.byteLength(key)])));
    for (const name of names) {
      expect(Object.keys(await listed(store, name))).toEqual([`${name}/${name}`]);
      await store.removeFolder(name);
    }
    expect(await listed(store, "")).toEqual({});
  });

  test("a missing key, a folder and a path through a file are not found", async () => {
    const store = await open();
    await store.write("runs/file", "x");
    for (const key of ["missing", "runs", "runs/file/below"]) {
      await expect(store.read(key), key).rejects.toMatchObject({ code: "not_found" });
    }
  });

  test("refuses a key that could leave the store, or mean another", async () => {
    const store = await open();
    await store.write("a/file", "x");
    const refused = { code: "invalid_request" };
    for (const key of ["../outside", "a/../a/file", "a/..", "..\\outside", "/a/file", "a//file", "a/", ".", "a\0"]) {
      await expect(store.read(key), key).rejects.toMatchObject(refused);
      await expect(store.write(key, "y"), key).rejects.toMatchObject(refused);
      await expect(store.removeFolder(key), key).rejects.toMatchObject(refused);
      await expect(listed(store, key), key).rejects.toMatchObject(refused);
    }
    await expect(store.removeFolder("")).rejects.toMatchObject(refused);
    expect(await listed(store, "")).toEqual({ "a/file": 1 });
  });

  test("a folder is not the start of a sibling's name, nor a file", async () => {
    const store = await open();
    for (const key of ["runs/a/file", "runs/a/deep/er", "runs/ab/file", "runs/a.txt"]) await store.write(key, "xy");
    expect(await listed(store, "runs/a")).toEqual({ "runs/a/file": 2, "runs/a/deep/er": 2 });
    for (const folder of ["run", "runs/a.txt", "nowhere"]) expect(await listed(store, folder)).toEqual({});
    for (const folder of ["runs/a", "runs/a", "run", "runs/a.txt"]) await store.removeFolder(folder);
    await expect(store.read("runs/a/file")).rejects.toMatchObject({ code: "not_found" });
    expect(await listed(store, "")).toEqual({ "runs/ab/file": 2, "runs/a.txt": 2 });
  });

  test("lists and removes more than a thousand files", async () => {
    const store = await open();
    const keys = Array.from({ length: 1010 }, (_, index) => `many/${index % 7}/${index} +`);
    for (let from = 0; from < keys.length; from += 101) {
      await Promise.all(keys.slice(from, from + 101).map((key) => store.write(key, "")));
    }
    expect(Object.keys(await listed(store, "many")).sort()).toEqual(keys.sort());
    await store.removeFolder("many");
    expect(await listed(store, "")).toEqual({});
  });
}
