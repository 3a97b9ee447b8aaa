// Pages are built from elements and text, never from markup.

declare function acquireVsCodeApi(): { postMessage(message: unknown): void; setState(state: unknown): void };

const editor = acquireVsCodeApi();

export function element<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  properties: Partial<Omit<HTMLElementTagNameMap[K], "innerHTML" | "outerHTML">> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[K] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The second click of a double click does nothing, also where the first has put another button in this place. */
export function button(
  title: string,
  act: () => void,
  properties: Partial<Pick<HTMLButtonElement, "className" | "title" | "hidden">> = {},
): HTMLButtonElement {
  const onclick = (event: MouseEvent): void => void (event.detail < 2 && act());
  const onkeydown = (event: KeyboardEvent): void =>
    void (event.repeat && event.key === "Enter" && event.preventDefault());
  return element("button", { ...properties, type: "button", onclick, onkeydown }, title);
}

/** The editor hands `state` to the extension after a reload. */
export function remember(state: unknown): void {
  editor.setState(state);
}

/** The daemon puts names between backticks. */
export function withCode(text: string): (Node | string)[] {
  return text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? element("code", {}, part) : part));
}

export function option(value: string, label: string): HTMLOptionElement {
  return element("option", { value }, label);
}

/** Returns the function that sends to the extension. */
export function connect<Received, Sent>(receive: (message: Received) => void): (message: Sent) => void {
  window.addEventListener("message", (event: MessageEvent<Received>) => receive(event.data));
  return (message) => editor.postMessage(message);
}
