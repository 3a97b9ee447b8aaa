// What the extension and its webviews say to each other.

import type * as wire from "../protocol/generated";

/** The form's texts by field. A ticked box is "true". */
export type Values = Record<string, string>;

export interface Field {
  section: string;
  key: string;
  label: string;
  placeholder?: string;
  control: "line" | "code" | "flag";
  /** Each a value and its label. */
  choices?: [string, string][];
}

export type ToForm =
  | { type: "fields"; targets: string[]; chosen: number; fields: Field[]; values: Values; note: string }
  | {
      type: "preview";
      /** Absent if the job would be refused. */
      shown?: { script: string; submit: string; launch: string };
      notes: { severity: string; text: string }[];
    };

export type FromForm =
  { type: "ready" } | { type: "target"; index: number } | { type: "changed" | "run" | "save"; values: Values };

export type ToCluster =
  | {
      type: "cluster";
      title: string;
      time: string;
      nodes: wire.Node[];
      queues: wire.Queue[];
      /** The user's jobs: how a node names each, and its label. */
      jobs: [string, string][];
    }
  | { type: "trouble"; title: string; text: string };

export interface FromCluster {
  type: "refresh";
}
