// Keeps other clients out of a frozen project's remote folder, from a sync until the submit that freezes it.

import type { Project } from "../project/project";
import type { Client } from "../protocol/client";
import { Failure } from "../protocol/failure";
import type { Host } from "./host";
import type { Operator } from "./operator";

/** Runs `work` when the folder is free. It must use the project that it is given. */
export async function reserved<T>(
  host: Host,
  project: Project,
  operator: Operator,
  work: (project: Project) => Promise<T>,
): Promise<T> {
  if (!project.frozen) return work(project);
  await host.need("frozen_runs", "for `runs: frozen`", operator.signal);
  const waiting = (client: Client) => reserve(client, project, operator);
  const { reservation, release } = await host.link.persist(waiting, operator.signal);
  try {
    return await work({ ...project, wire: { ...project.wire, reservation } });
  } finally {
    release();
  }
}

async function reserve(client: Client, project: Project, { screen, signal }: Operator) {
  let settle: (reservation?: string) => void = () => {};
  const granted = new Promise<string | undefined>((resolve) => (settle = resolve));
  const giveUp = (): void => settle();
  signal.addEventListener("abort", giveUp);
  void client.closed.then(giveUp);
  try {
    const release = await client.subscribe("reservation.subscribe", { project: project.wire }, (item) => {
      if (item.type === "waiting") screen.say("Waiting for another sync or build of this project");
      if (item.type === "granted") settle(item.reservation);
    });
    const reservation = await granted;
    if (reservation) return { reservation, release };
    release();
    signal.throwIfAborted();
    throw new Failure("connection", "the connection was lost");
  } finally {
    signal.removeEventListener("abort", giveUp);
  }
}
