// Builds rmproxy.vsix. It carries each proxyctl-linux-* in the folder RMPROXY_DAEMONS, or else the Linux proxyctl that
// RMPROXY_BINARY names. Without either, a static one is built.

import { createVSIX } from "@vscode/vsce";
import { buildSync } from "esbuild";
import { execFileSync } from "node:child_process";
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join, resolve } from "node:path";

const TARGET = "x86_64-unknown-linux-gnu";
/** What `uname -m` calls a processor, by its number in an ELF header. */
const MACHINES: Record<number, string> = { 21: "ppc64le", 62: "x86_64", 183: "aarch64", 243: "riscv64" };
const DAEMONS_NOTICES = "proxyctl-notices.txt";
const { RMPROXY_DAEMONS, RMPROXY_BINARY, INIT_CWD = "." } = process.env;

function buildBinary(): string {
  const env = { ...process.env, RUSTFLAGS: "-C target-feature=+crt-static" };
  execFileSync("cargo", ["build", "--locked", "--release", "--target", TARGET], {
    cwd: "../..",
    env,
    stdio: "inherit",
  });
  return resolve("../..", process.env.CARGO_TARGET_DIR ?? "target", TARGET, "release/proxyctl");
}

/** The licences of the bundled libraries ask to be passed on. */
function notices(inputs: string[]): string {
  const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));
  const texts = [...folders].sort().map((folder) => {
    const files = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(file));
    const licences = files.map((file) => readFileSync(join(folder, file), "utf8"));
    return [folder.replace(/^.*node_modules\//, ""), ...licences].join("\n\n");
  });
  return texts.join("\n\n");
}

function binaries(): string[] {
  if (!RMPROXY_DAEMONS) return [RMPROXY_BINARY ? resolve(INIT_CWD, RMPROXY_BINARY) : buildBinary()];
  const folder = resolve(INIT_CWD, RMPROXY_DAEMONS);
  const names = readdirSync(folder).filter((name) => /^proxyctl-linux-\w+$/.test(name));
  if (names.length === 0) throw new Error(`${folder} has no proxyctl-linux-*`);
  return names.map((name) => join(folder, name));
}

function machineOf(binary: string): string {
  const bytes = readFileSync(binary);
  const machine = bytes.toString("latin1", 0, 4) === "\x7fELF" && MACHINES[bytes.readUInt16LE(18)];
  if (!machine) throw new Error(`${binary} is not a Linux program for a known processor`);
  return machine;
}

const daemons = binaries().map((binary) => [binary, `dist/daemons/proxyctl-linux-${machineOf(binary)}`] as const);

rmSync("dist", { recursive: true, force: true });
const { metafile } = buildSync({
  entryPoints: { extension: "src/extension.ts", askpass: "src/link/askpass-program.ts" },
  outdir: "dist",
  bundle: true,
  platform: "node",
  target: "node20",
  external: ["vscode"],
  // For libraries that are written as modules.
  define: { "import.meta.url": "__filename" },
  metafile: true,
});
buildSync({
  entryPoints: ["form", "cluster", "explain", "usage"].map((page) => `src/webview/${page}.ts`),
  outdir: "dist",
  bundle: true,
});
writeFileSync("dist/third-party-notices.txt", notices(Object.keys(metafile.inputs)));
mkdirSync("dist/daemons");
for (const [binary, carried] of daemons) {
  copyFileSync(binary, carried);
  chmodSync(carried, 0o755);
}
if (RMPROXY_DAEMONS) {
  const theirs = resolve(INIT_CWD, RMPROXY_DAEMONS, DAEMONS_NOTICES);
  if (existsSync(theirs)) copyFileSync(theirs, join("dist", DAEMONS_NOTICES));
}
void createVSIX({ packagePath: "rmproxy.vsix", dependencies: false, allowMissingRepository: true, skipLicense: true });
