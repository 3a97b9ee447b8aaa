// Writes src/protocol/generated.ts from the protocol's schemas.

import { compile, type JSONSchema } from "json-schema-to-typescript";
import { readFileSync, writeFileSync } from "node:fs";

interface OpenRpc {
  info: { version: string };
  components: { schemas: Record<string, JSONSchema> };
  methods: {
    name: string;
    params: { name: string; required?: boolean; schema: JSONSchema }[];
    result: { schema: JSONSchema };
    "x-notification"?: { schema: JSONSchema };
  }[];
}

const TARGET = "src/protocol/generated.ts";

/** References become plain names, so that each type is declared once. */
function simplify(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  const { $ref, description, allOf, ...rest } = value as JSONSchema;
  if (typeof $ref === "string") return { tsType: $ref.split("/").pop(), description };
  return allOf && rest.properties ? { allOf: [...allOf, rest], description } : value;
}

function read<T>(name: string): T {
  return JSON.parse(readFileSync(`../../protocol/schemas/${name}`, "utf8"), simplify) as T;
}

function record(entries: [string, JSONSchema][], required = entries.map(([name]) => name)): JSONSchema {
  if (entries.length === 0) return { tsType: "Record<string, never>" };
  return { type: "object", properties: Object.fromEntries(entries), required };
}

function keysOf(file: string): string {
  return JSON.stringify(Object.keys(read<JSONSchema>(file).properties ?? {}));
}

async function generate(): Promise<string> {
  const { info, components, methods } = read<OpenRpc>("openrpc.json");
  const signatures = methods.map(({ name, params, result, "x-notification": item }): [string, JSONSchema] => {
    const fields = params.map((param): [string, JSONSchema] => [param.name, param.schema]);
    const required = params.filter((param) => param.required).map((param) => param.name);
    const parts: [string, JSONSchema][] = [
      ["params", record(fields, required)],
      ["result", result.schema],
    ];
    return [name, record(item ? [...parts, ["item", item.schema]] : parts)];
  });
  const options = { bannerComment: "", additionalProperties: false, ignoreMinAndMaxItems: true };
  const types = Object.entries({ ...components.schemas, Methods: record(signatures) }).map(([name, schema]) =>
    compile(schema, name, options),
  );
  const features = components.schemas.Feature?.oneOf?.flatMap((feature) => (feature.const as string | undefined) ?? []);
  const parts = [
    "// Generated from protocol/schemas by `npm run generate`. Do not edit.\n/* eslint-disable */",
    ...(await Promise.all(types)),
    `export const VERSION = ${JSON.stringify(info.version)};`,
    `export const FEATURES: readonly Feature[] = ${JSON.stringify(features)};`,
    `export const SPEC_KEYS: readonly string[] = ${keysOf("spec.schema.json")};`,
    `export const PROJECT_KEYS: readonly string[] = ${keysOf("project.schema.json")};`,
    `export const PROFILE_KEYS: readonly string[] = ${keysOf("profile.schema.json")};`,
  ];
  return parts.join("\n\n");
}

void generate().then((text) => writeFileSync(TARGET, text));
