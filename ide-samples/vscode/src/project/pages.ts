// Cuts a long list into requests that the daemon accepts.

/** The most characters of paths in one request. JSON can take six bytes for each, and a request has 16 MiB. */
const PAGE_CHARACTERS = 2 << 20;
/** The allowance for an entry's other fields, such as its hash. */
const ENTRY_CHARACTERS = 24;

export function pages<T>(entries: Iterable<T>, textOf: (entry: T) => string): T[][] {
  const all: T[][] = [];
  let room = 0;
  for (const entry of entries) {
    if (room <= 0) {
      all.push([]);
      room = PAGE_CHARACTERS;
    }
    all.at(-1)?.push(entry);
    room -= textOf(entry).length + ENTRY_CHARACTERS;
  }
  return all;
}
