// A webview. Its HTML is fixed: all data reaches it as messages, and is shown as text.

import * as vscode from "vscode";
import { report } from "./messages";

export class Page<Sent, Received> {
  readonly panel: vscode.WebviewPanel;
  closed = false;

  constructor(home: vscode.Uri, name: string, title: string, receive: (message: Received) => Promise<void>) {
    this.panel = vscode.window.createWebviewPanel(`rmproxy.${name}`, title, vscode.ViewColumn.Active, {
      enableScripts: true,
      retainContextWhenHidden: true,
      localResourceRoots: [vscode.Uri.joinPath(home, "dist"), vscode.Uri.joinPath(home, "media")],
    });
    const { webview } = this.panel;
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
