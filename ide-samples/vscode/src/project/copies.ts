// The copies of the local files that one fetch replaces, in `.rmproxy/replaced/TIME/`.

import { constants, copyFile, link, mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { cannot } from "./local-files";
import { STATE_FOLDER } from "./project";

export const COPIES_FOLDER = `${STATE_FOLDER}/replaced`;

export class Copies {
  /** Made with the first copy. */
  folder?: string;
  readonly paths: string[] = [];

  constructor(private readonly root: string) {}

  /** Keeps a file of the project that is about to be replaced. */
  async keep(path: string): Promise<void> {
    const old = join(this.root, path);
    try {
      const copy = join((this.folder ??= await newFolder(join(this.root, COPIES_FOLDER))), path);
      await mkdir(dirname(copy), { recursive: true });
      await link(old, copy).catch(() => copyFile(old, copy, constants.COPYFILE_EXCL));
    } catch (error) {
      throw cannot("keep a copy of", old, error);
    }
    this.paths.push(path);
  }
}

async function newFolder(above: string): Promise<string> {
  const time = new Date().toISOString().replace(/\.\d+/, "").replaceAll(":", ".");
  await mkdir(above, { recursive: true });
  for (let number = 1; ; number++) {
    const folder = join(above, number === 1 ? time : `${time}-${number}`);
    try {
      await mkdir(folder);
      return folder;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
  }
}
