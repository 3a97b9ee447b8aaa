import js from "@eslint/js";
import typescript from "typescript-eslint";

export default typescript.config(
  { ignores: ["dist", "src/protocol/generated.ts", "eslint.config.mjs"] },
  js.configs.recommended,
  typescript.configs.recommendedTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/no-floating-promises": [
        "error",
        { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: ["test", "before", "after"] }] },
      ],
    },
  },
  {
    // These run under the unit tests or in a webview, where there is no editor API.
    files: ["src/{protocol,link,model,project,webview}/**"],
    rules: { "no-restricted-imports": ["error", "vscode"] },
  },
);
