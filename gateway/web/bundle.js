// Builds the whole page as one HTML file: node bundle.js NODE_MODULES OUT.html
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const [modules, output] = process.argv.slice(2);
const here = fileURLToPath(new URL(".", import.meta.url));
const esbuild = createRequire(join(modules, "index.js"))("esbuild");

/** @param {string} entry @returns {string} */
function bundle(entry) {
  const { outputFiles } = esbuild.buildSync({
    entryPoints: [join(here, entry)],
    nodePaths: [modules],
    bundle: true,
    minify: true,
    write: false,
    format: "iife",
    target: ["es2022"],
    legalComments: "none",
    define: { "process.env.NODE_ENV": '"production"' },
  });
  return outputFiles[0].text;
}

/** @param {string} text @returns {string} */
function hashSource(text) {
  return `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
}

const licences = ["echarts/NOTICE", "echarts/LICENSE", "echarts/licenses/LICENSE-d3"]
  .concat("zrender/LICENSE", "tslib/LICENSE.txt")
  .map((name) => `${name}\n\n${readFileSync(join(modules, name), "utf8")}`);
const script = bundle("src/main.ts");
const style = bundle("styles/main.css");
const parts = {
  script,
  style,
  licences: licences.join("\n\n").replaceAll("--", "- -"),
  policy: [
    "default-src 'none'",
    `script-src ${hashSource(script)}`,
    `style-src ${hashSource(style)}`,
    "img-src data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
  ].join("; "),
};
const template = readFileSync(join(here, "page.html"), "utf8");
writeFileSync(
  output,
  template.replace(/\{\{(script|style|licences|policy)\}\}/g, (_, name) => parts[name]),
);
