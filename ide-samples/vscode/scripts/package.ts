// Builds rmproxy.vsix. RMPROXY_BINARY names a ready Linux proxyctl; without it, a static one is built.

import { createVSIX } from "@vscode/vsce";
import { buildSync } from "esbuild";
import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

const TARGET = "x86_64-unknown-linux-gnu";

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

const given = process.env.RMPROXY_BINARY;
const binary = given ? resolve(process.env.INIT_CWD ?? ".", given) : buildBinary();
if (readFileSync(binary).toString("latin1", 0, 4) !== "\x7fELF") throw new Error(`${binary} is not a Linux program`);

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
buildSync({ entryPoints: ["src/webview/form.ts", "src/webview/cluster.ts"], outdir: "dist", bundle: true });
writeFileSync("dist/third-party-notices.txt", notices(Object.keys(metafile.inputs)));
copyFileSync(binary, "dist/proxyctl");
chmodSync("dist/proxyctl", 0o755);
void createVSIX({ packagePath: "rmproxy.vsix", dependencies: false, allowMissingRepository: true, skipLicense: true });
