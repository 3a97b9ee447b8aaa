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

/** All that a form needs to come back after a reload. */
export interface FormState {
  /** The spec as it was last read, and its URI. */
  text: string;
  file?: string;
  /** The local folder that the spec's relative paths start from. */
  folder?: string;
  /** The job is for another host than the folder's project. */
  outsideProject?: boolean;
  chosen?: { host: string; cluster: string };
  /** The fields that the user has changed, and not saved. */
  changes: Values;
}

export interface Note {
  severity: string;
  text: string;
  /** The key of the form's field that it is about. */
  field?: string;
}

export type ToForm =
  | {
      type: "fields";
      state: FormState;
      values: Values;
      targets: string[];
      chosen: number;
      fields: Field[];
      note: string;
    }
  | { type: "saved"; changes: Values }
  | {
      type: "preview";
      /** Absent if the job would be refused. */
      shown?: { script: string; submit: string; launch: string };
      notes: Note[];
      offline?: boolean;
    };

export type FromForm =
  | { type: "ready" }
  | { type: "connect" }
  | { type: "target"; index: number }
  | { type: "changed" | "run" | "save"; changes: Values };

export interface ClusterState {
  title: string;
  host: string;
  cluster: string;
}

export type ToCluster =
  | {
      type: "cluster";
      state: ClusterState;
      time: string;
      nodes: wire.Node[];
      queues: wire.Queue[];
      /** The user's jobs: how a node names each, and its label. */
      jobs: [string, string][];
    }
  | { type: "trouble"; state: ClusterState; text: string; offline: boolean };

export interface FromCluster {
  type: "refresh" | "connect";
}

export interface Explained {
  summary: string;
  tone: "good" | "error" | "";
  steps: { text: string; buttons: { id: number; title: string }[] }[];
  details: string[];
  log?: { title: string; lines: string[] };
}

export interface ToExplain {
  title: string;
  jobs: Explained[];
  /** When `jobs` were explained. */
  time?: string;
  /** Why they could not be explained again. */
  trouble?: string;
}

export type FromExplain = { type: "refresh" } | { type: "act"; id: number };
