// Pages are built from elements and text, never from markup.

declare function acquireVsCodeApi(): { postMessage(message: unknown): void };

export function element<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  properties: Partial<Omit<HTMLElementTagNameMap[K], "innerHTML" | "outerHTML">> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[K] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function option(value: string, label: string): HTMLOptionElement {
  return element("option", { value }, label);
}

/** Returns the function that sends to the extension. */
export function connect<Received, Sent>(receive: (message: Received) => void): (message: Sent) => void {
  const editor = acquireVsCodeApi();
  window.addEventListener("message", (event: MessageEvent<Received>) => receive(event.data));
  return (message) => editor.postMessage(message);
}
