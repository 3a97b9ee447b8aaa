// One debug session, as the editor's adapter: it does this machine's part of a launch, and relays the rest.

import { LOCAL } from "../link/route";
import type { ProjectFile } from "../project/project";
import type * as wire from "../protocol/generated";
import { event, isLeaving, RemoteAdapter, response, type Reply, type Request } from "./debug-adapter";
import type { Target } from "./host";
import { inert } from "./inert";
import { reference } from "./job-table";
import type { Run } from "./run";

/** How long a launched rank waits for its gdb, which the daemon starts as soon as the job runs. */
const RANKS_WAIT = "10m";

export function forDebugger(run: Run): Run {
  return { ...run, spec: { wait_for_debugger: RANKS_WAIT, ...run.spec } };
}

/** What a session needs from the editor. */
export interface Front {
  receive(reply: Reply): void;
  /** Syncs, builds and submits. If that fails, it has said why, and resolves to nothing. */
  launch(signal: AbortSignal): Promise<wire.Job | undefined>;
  /** Hears of the session's job. The function that it gives is called when the editor ends the session. */
  begun(job: string): () => void;
  /** Shows why the session did not begin. */
  refused(cause: string): void;
}

export class DebugSession {
  private readonly remote: RemoteAdapter;
  private readonly leaving = new AbortController();
  private launched: Promise<void> = Promise.resolve();
  private ended?: () => void;
  private wasLost = false;

  constructor(
    private readonly target: Target,
    project: ProjectFile | undefined,
    private readonly front: Front,
  ) {
    const { host, cluster } = target;
    const roots = project && { local: project.root, remote: project.remote };
    const opening = { cluster, roots, shares_files: host.name === LOCAL };
    this.remote = new RemoteAdapter(host.link, opening, (reply) => this.receive(reply));
    host.link.on("state", this.tellLink);
  }

  send(request: Request): void {
    if (request.command === "launch") {
      this.launched = this.launch(request);
    } else if (isLeaving(request)) {
      this.leaving.abort();
      // It must not overtake a launch, whose job would be left behind.
      this.launched = this.launched.then(() => {
        this.ended?.();
        this.remote.send(request);
      });
    } else if (request.command === "attach") {
      this.ended = this.front.begun(String(request.arguments?.job));
      this.remote.send({ ...request, arguments: { groupRanks: true, ...request.arguments } });
    } else {
      this.remote.send(request);
    }
  }

  dispose(): void {
    this.leaving.abort();
    this.target.host.link.off("state", this.tellLink);
    void this.launched.then(() => this.remote.dispose());
  }

  private async launch(request: Request): Promise<void> {
    const job = await this.front.launch(this.leaving.signal);
    if (!job) return this.front.receive(unshown(response(request, "The job was not submitted.")));
    this.ended = this.front.begun(reference(job).job);
    const { stopOnEntry, groupRanks = true } = request.arguments ?? {};
    // The launch's terminal shows the output.
    this.remote.send({ ...request, arguments: { job: reference(job).job, stopOnEntry, groupRanks, noOutput: true } });
  }

  private receive(reply: Reply): void {
    if (reply.success === false && ["launch", "attach"].includes(reply.command ?? "")) {
      this.front.refused(reply.message ?? "");
      return this.front.receive(unshown(reply));
    }
    // This category becomes a notification, which would make links of the cluster's text.
    if (reply.event === "output" && reply.body?.category === "important")
      reply.body.output = `${inert(String(reply.body.output)).trim()}\n`;
    this.front.receive(reply);
  }

  private readonly tellLink = (): void => {
    const { name, link } = this.target.host;
    const isLost = link.state !== "connected";
    if (isLost === this.wasLost) return;
    this.wasLost = isLost;
    const output = isLost ? `The connection to ${name} was lost. The session waits for it.\n` : "Connected again\n";
    this.front.receive(event("output", { category: "console", output }));
  };
}

/** The editor would otherwise open a dialog that sends the user to launch.json. */
function unshown(failure: Reply): Reply {
  return { ...failure, body: { error: { id: 1, format: failure.message, showUser: false } } };
}
