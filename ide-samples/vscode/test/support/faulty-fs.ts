// The testbed's file system that covers a folder and fails on demand. It needs root and `tests/testbed install`.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

/** Faults, as `tests/rigs/faultfs.c` describes them. */
type Fault = "hang" | "quota" | "full" | "no-links";

interface Switches {
  /** For the paths that contain `text`. */
  on(fault: Fault, text?: string, number?: number): void;
  off(fault: Fault): void;
}

export async function withFaultyFs(folder: string, work: (faults: Switches) => Promise<void>): Promise<void> {
  const control = mkdtempSync(join(tmpdir(), "faultfs-"));
  const server = spawn(resolve("../../tests/testbed"), ["faultfs", folder, control], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  const ended = once(server, "close");
  try {
    await Promise.race([once(server.stdout, "data"), ended]);
    if (server.exitCode !== null) throw new Error("faultfs did not mount");
    await work({
      on: (fault, text = "", number = 0) => writeFileSync(join(control, fault), `${number} ${text}`),
      off: (fault) => rmSync(join(control, fault)),
    });
  } finally {
    rmSync(join(control, "hang"), { force: true });
    // It unmounts at the end of its input.
    server.stdin.end();
    await ended;
    rmSync(control, { recursive: true });
  }
}
