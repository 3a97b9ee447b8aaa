// A sweep's table that lies beside its spec travels with it. The daemon looks for any other on the cluster.

import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { unlessMissing } from "../project/local-files";
import { Failure } from "../protocol/failure";
import type * as wire from "../protocol/generated";

const MAX_TABLE_BYTES = 2 << 20;

/** `unsaved` has the editor's text of a file that differs from the disk. */
export async function withTables(
  spec: wire.Spec,
  folder: string | undefined,
  unsaved: (file: string) => string | undefined,
): Promise<wire.Spec> {
  if (folder === undefined) return spec;
  const attach = async <T extends wire.Spec | wire.Overrides>(layer: T): Promise<T> => {
    if (!layer.parameters || layer.parameters_text !== undefined) return layer;
    const file = resolve(folder, layer.parameters);
    const text = unsaved(file) ?? (await readTable(file));
    return text === undefined ? layer : { ...layer, parameters_text: text };
  };
  const whole = { ...(await attach(spec)) };
  for (const [name, entry] of Object.entries(spec.clusters ?? {})) {
    whole.clusters = { ...whole.clusters, [name]: await attach(entry) };
  }
  return whole;
}

async function readTable(file: string): Promise<string | undefined> {
  const found = await stat(file).catch(unlessMissing);
  if (!found?.isFile()) return undefined;
  if (found.size > MAX_TABLE_BYTES) {
    throw new Failure("limit_exceeded", `${file} is larger than 2 MiB`, { hint: "split the sweep" });
  }
  const text = decoded(await readFile(file));
  if (text !== undefined && !text.includes("\0")) return text;
  throw new Failure("invalid_spec", `${file} is not UTF-8 text`, { hint: 'save it as "CSV UTF-8"' });
}

function decoded(bytes: Buffer): string | undefined {
  const marks: Record<string, string> = { fffe: "utf-16le", feff: "utf-16be" };
  try {
    return new TextDecoder(marks[bytes.toString("hex", 0, 2)], { fatal: true }).decode(bytes);
  } catch {
    return undefined;
  }
}
