// A webview. Its HTML is fixed: all data reaches it as messages, and is shown as text.

import * as vscode from "vscode";
import { report } from "./messages";

export class Page<Sent, Received> {
  readonly panel: vscode.WebviewPanel;
  closed = false;

  constructor(
    home: vscode.Uri,
    name: string,
    /** The title of a new panel, or the panel that a reload has brought back. */
    place: string | vscode.WebviewPanel,
    receive: (message: Received) => Promise<void>,
  ) {
    this.panel =
      typeof place === "string"
        ? vscode.window.createWebviewPanel(`rmproxy.${name}`, place, vscode.ViewColumn.Active, {
            retainContextWhenHidden: true,
          })
        : place;
    const { webview } = this.panel;
    const localResourceRoots = [vscode.Uri.joinPath(home, "dist"), vscode.Uri.joinPath(home, "media")];
    webview.options = { enableScripts: true, localResourceRoots };
    const url = (path: string): string => webview.asWebviewUri(vscode.Uri.joinPath(home, path)).toString();
    this.panel.onDidDispose(() => (this.closed = true));
    webview.onDidReceiveMessage((message: Received) => receive(message).catch(report));
    const policy = `default-src 'none'; style-src ${webview.cspSource}; script-src ${webview.cspSource}`;
    webview.html = `<!DOCTYPE html>
      <html lang="en">
        <head>
          <meta charset="utf-8">
          <meta http-equiv="Content-Security-Policy" content="${policy}">
          <link rel="stylesheet" href="${url("media/page.css")}">
          <link rel="stylesheet" href="${url(`media/${name}.css`)}">
        </head>
        <body><script src="${url(`dist/${name}.js`)}"></script></body>
      </html>`;
  }

  send(message: Sent): void {
    if (!this.closed) void this.panel.webview.postMessage(message);
  }
}

/** Brings pages back after a reload, from what they gave to `remember`. */
export function restorer<State>(
  name: string,
  restore: (state: State, panel: vscode.WebviewPanel) => void,
): vscode.Disposable {
  return vscode.window.registerWebviewPanelSerializer(`rmproxy.${name}`, {
    deserializeWebviewPanel(panel, state?: State) {
      if (state) restore(state, panel);
      else panel.dispose();
      return Promise.resolve();
    },
  });
}
