// VS Code, as code-server in Chromium, with the packaged extension installed.

import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { chromium, type Browser, type FrameLocator, type Locator, type Page } from "playwright-core";
import { write } from "../support/local-site";
import { PATIENCE_MS, until } from "../support/waiting";

const PREFIX = process.env.CODE_SERVER ?? "/opt/rmproxy-code-server";
const OFFLINE = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
  "--no-proxy-server",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
/** For one attempt of many. */
const BRIEFLY = { timeout: 3000 };
const SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.reduceMotion": "on",
  "workbench.tips.enabled": false,
  "window.autoDetectColorScheme": true,
  "workbench.preferredDarkColorTheme": "Dark Modern",
  "workbench.preferredLightColorTheme": "Light Modern",
  "window.title": "${rootName}",
  "chat.disableAIFeatures": true,
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "remote.autoForwardPorts": false,
  "git.enabled": false,
  "json.schemaDownload.enable": false,
  "files.autoSave": "off",
  "editor.minimap.enabled": false,
  "editor.wordBasedSuggestions": "off",
  "breadcrumbs.enabled": false,
  // A row's tooltip would cover the rows below it for as long as the mouse rests.
  "workbench.hover.delay": 3_600_000,
  // So that the terminal's text is in the page.
  "terminal.integrated.gpuAcceleration": "off",
};

export class Editor {
  page!: Page;
  private browser?: Browser;
  private server?: ChildProcess;
  private url = "";
  private choices = 0;

  async start(folder: string, settings: object): Promise<void> {
    const [data, home] = [join(folder, "data"), join(folder, "home")];

    mkdirSync(home);
    write(data, { "User/settings.json": JSON.stringify(SETTINGS), "Machine/settings.json": JSON.stringify(settings) });
    const env = { PATH: process.env.PATH, HOME: home, EXTENSIONS_GALLERY: "{}" };
    const node = join(PREFIX, "bin/node");
    const code = [join(PREFIX, "share/code-server/out/node/entry.js"), "--user-data-dir", data];
    code.push("--extensions-dir", join(folder, "extensions"), "--disable-telemetry", "--disable-update-check");
    execFileSync(node, [...code, "--install-extension", "rmproxy.vsix"], { env });
    code.push("--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-workspace-trust", "--disable-proxy");
    this.server = spawn(node, code, { env, detached: true, stdio: ["ignore", "pipe", "ignore"] });
    let said = "";
    this.server.stdout?.on("data", (text: Buffer) => (said += text.toString()));
    const fonts = { ...env, FONTCONFIG_FILE: resolve("test/editor/fonts.conf") };
    this.browser = await chromium.launch({ executablePath: "/usr/bin/chromium", args: OFFLINE, env: fonts });
    this.url = await until("code-server", () => /listening on (http:\S+)/.exec(said)?.[1]);
  }

  /** Closes the last window. The new one remembers nothing, not even a host. */
  async openWindow(workspace: string): Promise<void> {
    for (const context of this.browser!.contexts()) {
      // A window that is only closed leaves its extensions running, in case it comes back.
      await this.page.goto("about:blank");
      await context.close();
    }
    this.page = await this.browser!.newPage({
      viewport: { width: 1360, height: 820 },
      colorScheme: "dark",
      locale: "en-GB",
    });
    this.page.setDefaultTimeout(PATIENCE_MS);
    await this.page.goto(`${this.url}?folder=${workspace}`);
  }

  async stop(): Promise<void> {
    await this.browser?.close();
    // The server would keep the closed window's processes for hours.
    if (this.server?.pid) process.kill(-this.server.pid);
  }

  /** The topmost webview. */
  get webview(): FrameLocator {
    return this.page.locator("iframe.webview:visible").last().contentFrame().frameLocator("#active-frame");
  }

  get input(): Locator {
    return this.page.locator(".quick-input-widget .quick-input-box input:visible");
  }

  get terminal(): Locator {
    return this.page.locator(".terminal-wrapper.active .xterm-rows");
  }

  row(name: RegExp): Locator {
    return this.page.locator(".sidebar").getByRole("treeitem", { name }).first();
  }

  lens(name: string | RegExp): Locator {
    return this.page.locator(".codelens-decoration a:visible", { hasText: name }).first();
  }

  async command(title: string): Promise<void> {
    await this.quickOpen(`>${title}`, title);
  }

  /** It waits, since the focus moves when they close, which would close the next command's palette. */
  async closeEditors(): Promise<void> {
    await this.command("View: Close All Editors");
    await this.page.locator(".editor-group-container .tab").first().waitFor({ state: "hidden" });
  }

  async closeTerminals(): Promise<void> {
    await this.command("Terminal: Kill All Terminals");
    await this.terminal.first().waitFor({ state: "hidden" });
  }

  async statusBar(text: RegExp): Promise<void> {
    await this.page.locator(".statusbar-item", { hasText: text }).waitFor();
  }

  /** Resolves once the new workbench is there. */
  async reload(): Promise<void> {
    await Promise.all([this.page.waitForEvent("load"), this.command("Developer: Reload Window")]);
    await this.page.locator(".command-center-center").waitFor();
  }

  async open(file: string): Promise<void> {
    await this.quickOpen(file, file);
    await this.page.locator(".tab.active", { hasText: file }).first().waitFor();
  }

  async pick(text: string | RegExp): Promise<void> {
    await this.page.locator(".quick-input-list .monaco-list-row:visible", { hasText: text }).first().click();
  }

  async answer(question: string | RegExp, text: string): Promise<void> {
    await this.page.locator(".quick-input-widget", { hasText: question }).waitFor();
    await this.input.fill(text);
    await this.input.press("Enter");
  }

  async dialog(question: string | RegExp, button: string): Promise<void> {
    const box = this.page.locator(".monaco-dialog-box", { hasText: question });
    await box.getByRole("button", { name: button, exact: true }).click();
  }

  /** Resolves to the entries of the row's menu, which stays open. */
  async menu(row: RegExp): Promise<string[]> {
    const entries = this.page.locator(".monaco-menu .action-label:not(.separator)");
    return this.inMenu(row, () =>
      entries
        .first()
        .waitFor(BRIEFLY)
        .then(() => entries.allTextContents()),
    );
  }

  async choose(row: RegExp, entry: string): Promise<void> {
    const item = this.page.locator(".monaco-menu").getByRole("menuitem", { name: entry, exact: true });
    await this.inMenu(row, () => item.hover(BRIEFLY).then(() => true));
    await this.page.keyboard.press("Enter");
    // If the list was redrawn at that moment, the extension asks for the job. The test goes on waiting meanwhile.
    const [page, turn] = [this.page, ++this.choices];
    const again = async (): Promise<void> => {
      await page.locator('input[placeholder^="The list has just changed"]:visible').waitFor({ timeout: 15_000 });
      if (turn !== this.choices) return;
      await page.keyboard.press("Escape");
      await this.choose(row, entry);
    };
    again().catch(() => {});
  }

  /** A click is lost if the list is redrawn at that moment, so it is repeated until its `effect` shows. */
  async clickUntil(target: Locator, effect: Locator): Promise<void> {
    const attempt = async (): Promise<boolean> => {
      await target.click(BRIEFLY);
      await effect.waitFor({ timeout: 10_000 });
      return true;
    };
    await until("the effect of a click", () => attempt().catch(() => false));
  }

  /** A click is lost if the list is sorted anew at that moment, so it is repeated until `child` is there. */
  async unfold(row: RegExp, child: RegExp): Promise<void> {
    const attempt = async (): Promise<boolean> => {
      if ((await this.row(row).getAttribute("aria-expanded", BRIEFLY)) === "false") await this.row(row).click(BRIEFLY);
      await this.row(child).waitFor(BRIEFLY);
      return true;
    };
    await until(`${child} below ${row}`, () => attempt().catch(() => false));
  }

  async printed(text: string | RegExp): Promise<string> {
    await this.terminal.filter({ hasText: text }).waitFor();
    return (await this.terminal.innerText()).replaceAll("\u00a0", " ");
  }

  async notified(text: string | RegExp): Promise<void> {
    await this.notification(text);
    await this.command("Notifications: Clear All Notifications");
  }

  /** Presses a notification's button. */
  async press(text: string | RegExp, button: string): Promise<void> {
    await (await this.notification(text)).getByRole("button", { name: button, exact: true }).click();
    // The list may have closed by itself, and Escape could reach what the button has opened.
    await this.page.evaluate(() => document.querySelector<HTMLElement>(".codicon-notifications-hide")?.click());
  }

  async widenSidebar(): Promise<void> {
    const { x, width } = (await this.page.locator(".part.sidebar").boundingBox())!;
    await this.page.mouse.move(x + width, 600);
    await this.page.mouse.down();
    await this.page.mouse.move(x + 380, 600);
    await this.page.mouse.up();
  }

  async photograph(name: string, themes: ("dark" | "light")[] = ["light", "dark"]): Promise<void> {
    // Over nothing that has a tooltip.
    await this.page.mouse.move(24, 550);
    for (const colorScheme of themes) {
      await this.page.emulateMedia({ colorScheme });
      await this.page.locator(`.monaco-workbench.${colorScheme === "dark" ? "vs-dark" : "vs"}`).waitFor();
      if (await this.page.locator("iframe.webview:visible").count())
        await this.webview.locator(`body.vscode-${colorScheme}`).waitFor();
      await this.page.screenshot({ path: `screenshots/${name}-${colorScheme}.png` });
    }
  }

  /** Toasts come and go, so this looks in the list of them all. That closes by itself whenever it becomes empty. */
  private notification(text: string | RegExp): Promise<Locator> {
    const list = this.page.locator(".notifications-center");
    const found = list.locator(".notification-list-item", { hasText: text }).first();
    return until(`the notification ${text}`, async () => {
      if (!(await list.isVisible())) await this.page.locator('[id="status.notifications"]').click();
      return (await found.isVisible()) ? found : undefined;
    });
  }

  /** A menu closes when the focus moves, as it does after a browser's tab has closed. It is then opened again. */
  private inMenu<T>(row: RegExp, work: () => Promise<T>): Promise<NonNullable<T>> {
    const attempt = async (): Promise<T> => {
      if (!(await this.page.locator(".monaco-menu").first().isVisible())) {
        await this.row(row).click({ button: "right", position: { x: 80, y: 10 }, ...BRIEFLY });
      }
      return work();
    };
    return until(`the menu of ${row}`, () => attempt().catch(() => undefined));
  }

  private async quickOpen(typed: string, entry: string): Promise<void> {
    const opener = this.page.locator(".command-center-center");
    const row = this.page.locator(".quick-input-list .monaco-list-row:visible", { hasText: entry }).first();
    await opener.click();
    // The box closes if anything takes the focus. It is then opened again.
    const attempt = async (): Promise<boolean> => {
      if (!(await this.input.isVisible())) await opener.click(BRIEFLY);
      if ((await this.input.inputValue(BRIEFLY)) !== typed) await this.input.fill(typed, BRIEFLY);
      return row.isVisible();
    };
    await until(`the entry ${entry}`, () => attempt().catch(() => false));
    await row.click();
  }
}
