import assert from "node:assert/strict";
import { test } from "node:test";
import { Screen, TICK_CHARACTERS } from "../../src/model/screen";

function shown(...chunks: ["stdout" | "stderr", string][]): string {
  let text = "";
  const screen = new Screen((more) => (text += more));
  for (const [stream, chunk] of chunks) screen.print(stream, chunk);
  screen.flush();
  return text;
}

test("colours stay and other control sequences go, wherever a chunk ends", () => {
  const text = "a\x1b[31mb\x1b[0m\x1b[2J\x1b]52;c;eA==\x07\x1b[6nc\x07\r\n";
  for (let cut = 0; cut < text.length; cut++) {
    assert.equal(shown(["stdout", text.slice(0, cut)], ["stdout", text.slice(cut)]), "a\x1b[31mb\x1b[0mc\x1b[0m\r\n");
  }
});

test("stderr is marked, on lines of its own", () => {
  assert.equal(shown(["stdout", "a"], ["stderr", "b\n"], ["stdout", "c\n"]), "a\r\n\x1b[31m▌\x1b[0m b\r\nc\r\n");
});

test("a flood is thinned to its newest part, with or without line ends", () => {
  for (const piece of ["0123456789\n", "0123456789"]) {
    const chunk: ["stdout", string] = ["stdout", piece.repeat(10_000)];
    const text = shown(...Array<typeof chunk>(100).fill(chunk), ["stdout", "last\n"]);
    assert(text.length < TICK_CHARACTERS + 200);
    assert.match(text, /too fast[^]*last\r\n$/);
  }
});
