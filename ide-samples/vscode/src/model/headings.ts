// The headings in an array's shared output, which name the job by a key that the user never chose.

import type * as wire from "../protocol/generated";

const HEADING = /^==> (\S+)\[(\d+)\]: \d+ bytes(?: here, and \d+( in its own file))? <==$/gm;
const LONGEST_HEADING = 300;

/** Gives each heading the job's name. The start of a heading is held back until its rest comes, or `undefined` does. */
export function namedHeadings({ key, name, array }: wire.Job): (text?: string) => string {
  if (!key || !array) return (text = "") => text;
  const start = `==> ${key}[`;
  let held = "";
  return (text) => {
    const whole = held + (text ?? "");
    const last = whole.slice(whole.lastIndexOf("\n") + 1);
    const mayBeHeading = last.length < LONGEST_HEADING && (start.startsWith(last) || last.startsWith(start));
    held = text !== undefined && mayBeHeading ? last : "";
    return whole
      .slice(0, whole.length - held.length)
      .replace(HEADING, (line, of: string, index: string, apart = "") =>
        of === key ? `==> ${name}[${index}]${apart} <==` : line,
      );
  };
}
