// Keeps text from a cluster from being read as the editor's own markup.

const ZERO_WIDTH_SPACE = "\u200b";

/** For notifications, prompts and labels, which make links of `[a](command:b)` and icons of `$(c)`. */
export function inert(text: string): string {
  return text.replace(/[\]$](?=\()/g, `$&${ZERO_WIDTH_SPACE}`).replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]+/gu, " ");
}
