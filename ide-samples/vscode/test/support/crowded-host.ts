import { Link } from "../../src/link/link";
import { Host } from "../../src/model/host";
import { JobTree, ROOT } from "../../src/model/job-tree";
import { madeUpJob } from "./crowd";

/** A host with made-up jobs, and the view's rows as the editor first asks for them. */
export function crowdedHost(count: number) {
  const host = new Host(
    new Link("large", () => {
      throw new Error("this host is never connected");
    }),
  );
  const jobs = Array.from({ length: count }, (_, id) => madeUpJob(id + 1));
  host.jobs.apply({ type: "snapshot", jobs, health: {} });
  const tree = new JobTree(
    () => [host],
    () => {},
  );
  const now = Date.now();
  tree.children(ROOT, now);
  return { host, jobs, tree, now, rows: tree.children("large", now) };
}
