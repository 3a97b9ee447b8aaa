// Debugging, stacks, terminals and kept nodes.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { until } from "../../support/waiting";
import { editor, scenario, site } from "../scenario";

const BUILD = "test -e plate || mpicc.openmpi -g -o plate plate.c";
const spec = (name: string, tasks: number) =>
  `name: ${name}\ncommand: [./plate, ${name}]\nbuild: ${BUILD}\nnodes: 2\ntasks: ${tasks}\n`;
const ROD = `program rod
  integer :: cells(2) = [3, 4]
  print *, cells
end program
`;
const files = {
  "rod.f90": ROD,
  "rod.yaml": "name: rod\ncommand: [./rod]\nbuild: gfortran -g -o rod rod.f90\n",
  "plate.yaml": spec("plate", 4),
  "hang.yaml": spec("hang", 4),
  "crash.yaml": spec("crash", 2),
  "wide.yaml": "name: wide\ncommand: [hostname]\nnodes: 3\n",
};
const { step } = scenario("debugging", { copy: "plate", files });

const SOURCE = readFileSync("test/editor/plate/plate.c", "utf8").split("\n");
const line = (comment: string) => SOURCE.findIndex((text) => text.endsWith(`/* ${comment} */`)) + 1;
const rowIn = (view: string, hasText: string | RegExp) =>
  editor.page.locator(`.debug-${view} .monaco-list-row`, { hasText }).first();
const press = (key: string) => editor.page.keyboard.press(key);
const showJobs = () => editor.command("rmproxy: Focus on Jobs View");
const queue = () => site.run("squeue --me -h -o %j");

async function standsAt(comment: string): Promise<void> {
  await editor.page.locator(".tab.active", { hasText: "plate.c" }).waitFor();
  await editor.statusBar(new RegExp(`Ln ${line(comment)},`));
}

async function breakAt(file: string, number: number): Promise<void> {
  await editor.open(file);
  await editor.command("Go to Line/Column");
  await editor.input.fill(`:${number}`);
  await editor.input.press("Enter");
  await editor.statusBar(new RegExp(`Ln ${number},`));
  await press("F9");
  await editor.page.locator(".codicon-debug-breakpoint").first().waitFor();
}

async function endsSession(): Promise<void> {
  await editor.page.locator(".statusbar-item", { hasText: "Stepping" }).waitFor({ state: "hidden" });
}

async function enter(text: string): Promise<void> {
  await editor.page.locator(".terminal-wrapper.active .xterm").click();
  await editor.page.keyboard.type(`${text}\n`);
}

step("F5 in a source file stops all ranks at its breakpoint, and shows the odd value", async () => {
  await breakAt("plate.c", line("first"));
  await press("F5");
  await editor.pick("plate.yaml");
  await rowIn("variables", /residual.*NaN on rank 2, else 1 to 2.5/).click();
  await rowIn("variables", /rank 1.*1\.5/).waitFor();
  await editor.printed("rank 3 begins");
  await editor.statusBar(/Stepping all ranks/);
  await editor.photograph("debug-values", ["dark"]);
});

step("steps all ranks across a broken link, and then one alone", async () => {
  site.cut();
  await editor.printed("The connection to login was lost");
  await press("F10");
  site.mend();
  await rowIn("variables", /scaled.*NaN on rank 2, else 2 to 5/).waitFor();
  await standsAt("second");
  await editor.page.locator(".statusbar-item", { hasText: "Stepping all ranks" }).click();
  await editor.pick("Other ranks");
  await editor.answer("The ranks to step", "1");
  await editor.statusBar(/Stepping rank 1/);
  await rowIn("variables", /residual\s*=\s*1\.5\s*$/).waitFor();
  await press("F10");
  await standsAt("third");
  await rowIn("call-stack", `rank 1 at plate.c:${line("third")}`).waitFor();
  await rowIn("call-stack", `ranks 0,2-3 at plate.c:${line("second")}`).waitFor();
  await editor.photograph("debug-ranks", ["dark"]);
  await press("Shift+F5");
  await endsSession();
  await editor.printed(/plate \(\d+\) was cancelled/);
  await editor.command("Remove All Breakpoints");
});

step("debugs Fortran, as one job at a double click, and ends with the program", async () => {
  await breakAt("rod.f90", 3);
  await editor.open("rod.yaml");
  await editor.lens("Debug").dblclick();
  await rowIn("variables", /cells/).waitFor();
  await press("F5");
  await editor.printed(/rod \(\d+\) completed/);
  await endsSession();
  assert.equal(site.run("proxyctl status --name rod | grep -cw rod"), "1");
  await editor.command("Remove All Breakpoints");
});

step("keeps nodes, debugs on them, and opens the line of a crash", async () => {
  await editor.command("rmproxy: Keep Nodes");
  await editor.pick("Enough for plate.yaml");
  await editor.answer("For how long?", "20m");
  await editor.statusBar(/2 nodes kept · 1\dm left/);
  await editor.open("crash.yaml");
  await press("F5");
  await editor.printed(/crash \(\d+-1\)/);
  await standsAt("crash");
  await editor.page.locator(".exception-widget", { hasText: /SIGABRT.*rank 1/s }).waitFor();
  await rowIn("variables", /rank\s*=\s*1\s*$/).waitFor();
  await editor.photograph("debug-crash", ["dark"]);
  await press("Shift+F5");
  await endsSession();
});

step("shows where a run on the kept nodes is stuck, and a frame opens its file", async () => {
  await editor.closeEditors();
  await editor.closeTerminals();
  await editor.open("hang.yaml");
  await editor.lens("Submit").click();
  await editor.printed(/(rank \d begins.*){4}/s);
  await showJobs();
  const row = editor.row(/^hang \d+-2 .*running/);
  await row.hover();
  await row.getByRole("button", { name: "Where Is It Stuck?" }).click();
  await editor.row(/^ranks? \d/).waitFor();
  // A rank that is just waking has another innermost frame.
  await until("two groups", async () => {
    await editor.page.locator(".sidebar .message", { hasText: "As it was at" }).waitFor();
    if (await editor.row(/^ranks 0-1,3 /).isVisible()) return true;
    await editor.command("rmproxy: Read the Stacks Again");
  });
  await editor.row(/^exchange plate\.c/).click();
  await standsAt("odd");
  await editor.photograph("stacks");
  await editor.command("rmproxy: Close the Stacks");
});

step("attaches from the job's menu", async () => {
  await editor.choose(/^hang .*running/, "Attach Debugger");
  await rowIn("call-stack", new RegExp(`rank 2 .*at plate.c:${line("odd")}`)).waitFor();
  await standsAt("usual");
  await editor.photograph("debug-attach", ["dark"]);
  await editor.closeTerminals();
});

step("a terminal in the job and the debug session outlast a broken link and a reload", async () => {
  await showJobs();
  await editor.choose(/^hang .*running/, "Open Terminal in Job");
  await editor.page.locator(".quick-input-list .monaco-list-row:visible").nth(1).click();
  await editor.printed("$");
  await enter(
    "cd ~/debugging; word=kept; echo job $SLURM_JOB_ID; until test -e late; do sleep 0.1; done; echo missed $word",
  );
  await editor.printed(/job \d+/);
  site.cut();
  await editor.printed("The shell goes on");
  site.run("touch debugging/late");
  site.mend();
  await editor.printed("missed kept");
  await editor.reload();
  await editor.press("was being debugged", "Attach Debugger");
  await rowIn("call-stack", new RegExp(`rank 2 .*at plate.c:${line("odd")}`)).waitFor();
  await rowIn("call-stack", "finish_step").waitFor();
  await editor.page.locator(".debug-toolbar .codicon-debug-disconnect").click();
  await endsSession();
  // The editor may have opened a terminal of its own.
  await editor.command("Terminal: Switch Active Terminal");
  await editor.pick(": hang");
  await editor.printed("Back in the same shell");
  await enter("echo still $word");
  await editor.printed("still kept");
  await editor.photograph("terminal-job", ["dark"]);
  site.run("touch debugging/go");
  await until("the job's end", () => /completed/.test(site.run("proxyctl status | grep -w hang")));
  await editor.closeTerminals();
});

step("offers the queue to a run that does not fit, and releases the nodes", async () => {
  await editor.open("wide.yaml");
  await editor.lens("Submit").click();
  await editor.printed("The kept nodes cannot take this job");
  await editor.press("The kept nodes cannot take this job", "Use the Queue");
  await editor.printed(/Job wide \(\d+\)/);
  await editor.page.locator(".statusbar-item", { hasText: "2 nodes kept" }).click();
  await editor.dialog("Release the nodes", "Release Nodes");
  await until("an empty queue", () => queue() === "");
  await editor.page.locator(".statusbar-item", { hasText: "nodes kept" }).waitFor({ state: "hidden" });
  await editor.closeTerminals();
});

step("opens terminals on the login node, and on new nodes that it gives back", async () => {
  await editor.command("rmproxy: Open Terminal on Login Node");
  await editor.printed("$");
  await enter("echo in ${PWD##*/} of job ${SLURM_JOB_ID:-none}");
  await editor.printed("in debugging of job none");
  await editor.closeTerminals();
  await editor.command("rmproxy: Open Terminal on New Nodes");
  await editor.pick("Another size");
  await editor.answer("The number of nodes", "1");
  await editor.answer("The number of ranks", "1");
  await editor.answer("For how long?", "10m");
  await editor.printed(/Leaving the shell ends it.*\$/s);
  assert.equal(queue(), "shell");
  await enter("exit");
  await until("an empty queue", () => queue() === "");
});
