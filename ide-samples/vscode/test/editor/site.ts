// The testbed's Slurm and sshd, behind a link that a test can cut.

import { buildSync } from "esbuild";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { connect, createServer, type AddressInfo, type Socket } from "node:net";
import { join, resolve } from "node:path";

const TESTBED = resolve("../../tests/testbed");
export const PASSPHRASE = "correct horse";

export class Site {
  readonly sshConfig: string;
  readonly largeDaemon: string;
  private readonly bed: string;
  private readonly sockets = new Set<Socket>();
  private port = 0;
  private isCut = false;
  private readonly relay = createServer((near) => {
    if (this.isCut) return void near.destroy();
    const far = connect(this.port, "127.0.0.1");
    for (const socket of [near, far]) {
      this.sockets.add(socket.setNoDelay());
      socket.on("error", () => {}).on("close", () => [near, far].forEach((end) => end.destroy()));
    }
    near.pipe(far).pipe(near);
  });

  constructor(private readonly folder: string) {
    this.bed = join(folder, "bed");
    this.sshConfig = join(folder, "ssh_config");
    this.largeDaemon = join(folder, "large-daemon.cjs");
  }

  /**
   * `login` takes a key through the relay. `guarded` has an unknown host key, and a key with a passphrase.
   * `two-factor` asks for a password and a code.
   */
  async start(): Promise<void> {
    execFileSync(TESTBED, ["up", this.bed, "slurm", "two-factor"], { stdio: "inherit" });
    const direct = readFileSync(join(this.bed, "ssh/ssh_config"), "utf8");
    this.port = Number(/^Host \*$[^]*?Port (\d+)/m.exec(direct)?.[1]);
    await once(this.relay.listen(0, "127.0.0.1"), "listening");
    const key = join(this.folder, "guarded_key");
    copyFileSync(join(this.bed, "ssh/user_key"), key);
    chmodSync(key, 0o600);
    execFileSync("ssh-keygen", ["-q", "-p", "-P", "", "-N", PASSPHRASE, "-f", key]);
    const guarded = direct
      .replace("Host *", "Host guarded")
      .replace(/IdentityFile .*/, `IdentityFile ${key}`)
      .replace(/UserKnownHostsFile .*/, `UserKnownHostsFile ${join(this.folder, "known_hosts")}`)
      .replace("BatchMode yes", "NumberOfPasswordPrompts 1");
    const relayed = `Host login\n    Port ${(this.relay.address() as AddressInfo).port}\n`;
    writeFileSync(this.sshConfig, guarded + relayed + direct.replace("Host *", "Host * !guarded"));

    const banner = { js: `#!${process.execPath}` };
    buildSync({
      entryPoints: ["test/editor/large-daemon.ts"],
      outfile: this.largeDaemon,
      bundle: true,
      platform: "node",
      banner,
    });
    chmodSync(this.largeDaemon, 0o755);
  }

  /** Runs shell code on the login node, as the user. */
  run(code: string, input = ""): string {
    const args = ["-F", join(this.bed, "ssh/ssh_config"), "testbed", `PATH=$PATH:~/.local/share/rmproxy/bin; ${code}`];
    return execFileSync("ssh", args, { encoding: "utf8", input }).trim();
  }

  cut(): void {
    this.isCut = true;
    for (const socket of this.sockets) socket.destroy();
  }

  mend(): void {
    this.isCut = false;
  }

  stop(): void {
    this.cut();
    this.relay.close();
    try {
      this.run("if command -v proxyctl; then proxyctl stop; fi");
    } finally {
      execFileSync(TESTBED, ["down", this.bed], { stdio: "inherit" });
    }
  }
}
