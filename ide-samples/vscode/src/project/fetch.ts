// Brings files from the cluster. Each appears whole, or not at all.

import { createHash, randomBytes } from "node:crypto";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { reference } from "../model/job-table";
import type { Client } from "../protocol/client";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";
import { hashesOf, hashOf, inside } from "./local-files";
import type { Project } from "./project";

const PART_BYTES = 1 << 20;
const READS_AHEAD = 4;

/** The first `size` bytes. With a `version`, it fails rather than mix two files. */
export async function* readRemote(
  client: Client,
  path: string,
  size: number,
  version?: string,
): AsyncGenerator<Buffer> {
  const reads: Promise<wire.FilePart>[] = [];
  for (let offset = 0; ;) {
    for (; offset < size && reads.length < READS_AHEAD; offset += PART_BYTES) {
      const read = client.call("fs.read", { path, offset, length: Math.min(PART_BYTES, size - offset), version });
      // It is awaited in its turn.
      read.catch(() => {});
      reads.push(read);
    }
    const part = await reads.shift();
    if (!part) return;
    yield part.text == null ? Buffer.from(part.base64 ?? "", "base64") : Buffer.from(part.text);
  }
}

/** Resolves to the file's hash. `check` runs just before `to` is replaced. */
export async function download(
  client: Client,
  file: wire.FileInfo,
  to: string,
  signal: AbortSignal,
  check?: () => Promise<void>,
): Promise<string> {
  const hash = createHash("sha256");
  async function* hashed(): AsyncGenerator<Buffer> {
    for await (const bytes of readRemote(client, file.path, file.size, file.version)) {
      hash.update(bytes);
      yield bytes;
    }
  }
  await mkdir(dirname(to), { recursive: true });
  const partial = join(dirname(to), `.rmproxy-part-${randomBytes(8).toString("hex")}`);
  try {
    await writeFile(partial, hashed(), { flag: "wx", mode: (file.mode & 0o777) | 0o600, signal });
    await check?.();
    await rename(partial, to);
  } finally {
    await rm(partial, { force: true });
  }
  return hash.digest("hex");
}

export async function fetchOutputs(
  client: Client,
  project: Project,
  job: wire.Job,
  force: boolean,
  signal: AbortSignal,
): Promise<wire.FetchPlan> {
  let hashes: Record<string, string | null> = {};
  const ask = () => client.call("fetch.plan", { project: project.wire, ...reference(job), hashes, force });
  let plan = await ask();
  while (plan.hash.length > 0) {
    signal.throwIfAborted();
    hashes = { ...hashes, ...(await hashesOf(project.root, plan.hash)) };
    plan = await ask();
  }
  const written: [string, string][] = [];
  try {
    for (const file of plan.get) {
      const to = await inside(project.root, file.path);
      const check = async (): Promise<void> => {
        const now = await hashOf(await inside(project.root, file.path));
        if (now?.startsWith("link:")) {
          throw new Failure("storage", `${to} is a symbolic link`, { hint: "remove it, and fetch again" });
        }
        if (now !== (hashes[file.path] ?? null)) {
          throw new Failure("file_changed", `${to} changed while it was fetched`, { hint: "fetch again" });
        }
      };
      written.push([
        file.path,
        await download(client, { ...file, path: `${plan.root}/${file.path}` }, to, signal, check),
      ]);
    }
  } finally {
    if (written.length > 0)
      await client.call("fetch.record", { project: project.wire, hashes: Object.fromEntries(written) });
  }
  return plan;
}
