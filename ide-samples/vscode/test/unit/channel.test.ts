import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { test } from "node:test";
import { Channel } from "../../src/model/channel";
import { localSite } from "../support/local-site";
import { until } from "../support/waiting";

test("bytes beyond both windows arrive once and in order, though the link breaks", async (context) => {
  const { host, drop } = localSite(context);
  await host.ready();
  const [sent, channel] = [randomBytes(3 << 20), new Channel(host.link, { program: { command: ["cat"] } })];
  const pieces: Buffer[] = [];
  let [received, breaks] = [0, 0];
  for (let at = 0; at < sent.length; at += 700_001) channel.write(sent.subarray(at, at + 700_001));
  for await (const piece of channel.end() as AsyncIterable<Buffer>) {
    pieces.push(piece);
    received += piece.length;
    if (breaks < 2 && received > breaks << 20 && ++breaks) await drop();
  }
  assert(Buffer.concat(pieces).equals(sent));
  assert.deepEqual([(await channel.ended).exit_code, breaks], [0, 2]);
});

test("a channel waits for a new login, and another client can go on with it", async (context) => {
  const { host } = localSite(context);
  await host.ready();
  const first = new Channel(host.link, { program: { command: ["cat"] } });
  first.write("one ");
  await once(first, "data");
  host.link.disconnect();
  first.write("two ");
  await host.ready();
  await once(first, "data");
  first.leave();
  await first.ended;
  const second = new Channel(host.link, undefined, first.key);
  await once(second, "readable");
  assert.equal(await text(second.end("three")), "one two three");
});

test("an ending says why, and closing a channel ends its program", async (context) => {
  const { host, home } = localSite(context);
  await host.ready();
  const missing = new Channel(host.link, { program: { command: ["no-such-program"] } });
  await buffer(missing);
  assert.match((await missing.ended).error?.message ?? "", /no-such-program/);
  assert.match((await new Channel(host.link, undefined, "gone").ended).error?.message ?? "", /no longer has/);

  const code = "trap 'touch ~/ended; exit' HUP TERM; echo ready; while sleep 0.1; do :; done";
  const waiting = new Channel(host.link, {
    program: { command: ["sh", "-c", code], terminal: { rows: 5, columns: 9 } },
  });
  await once(waiting, "data");
  waiting.destroy();
  await until("its end", () => existsSync(join(home, "ended")));
});
