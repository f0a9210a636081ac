// What a server without jobs shows: the command that sends it one.
import { loadReport, token } from "../backend";
import { caller, mayChange, teamInView } from "../caller";
import { cells, tableOf, texts } from "../report";
import { awaiting, card, note } from "../ui/blocks";
import { button } from "../ui/controls";
import { type Child, h } from "../ui/dom";
import { markedText } from "./tables";

const ANY_ADDRESS = ["0.0.0.0", "[::]"];
const LOOPBACK = /^(127\.[\d.]+|localhost|\[::1\])$/;

function assignment(name: string, value: string): string {
  return `${name}=${/^[\w.:-]+$/.test(value) ? value : `'${value.replaceAll("'", "'\\''")}'`}`;
}

async function pushCommand(): Promise<Child> {
  const server = tableOf(await loadReport("site"), "server");
  const row = server.rows[0] ?? [];
  const [, listening = "", port = ""] = /^(.*):(\d+)$/.exec(texts(server, "Address")(row)) ?? [];
  const host = ANY_ADDRESS.includes(listening) ? location.hostname : listening;
  const tls = cells(server, "TLS")(row) === true;
  const own = mayChange() ? token() : null;
  const settings = [
    assignment("PURLIN_SERVER", `${host}:${port}`),
    assignment("PURLIN_TOKEN", own ?? "TOKEN"),
    ...(own !== null && teamInView() !== caller()?.team
      ? [assignment("PURLIN_TEAM", teamInView())]
      : []),
    ...(tls ? ["PURLIN_TLS_CA=system"] : []),
  ];
  const command = `${settings.map((each) => `export ${each}\n`).join("")}purlin push ./output --job first`;
  const text = h("pre", {}, command);
  // A page without TLS has no clipboard, so the text is selected too.
  const copy = (): void => {
    getSelection()?.selectAllChildren(text);
    if (isSecureContext) navigator.clipboard.writeText(command).catch(() => undefined);
  };
  const remarks = [
    own === null
      ? `For TOKEN, ask your admin for one that may write: \`purlin token create --team ${teamInView()} --role write\`.`
      : "This holds your token, so keep it to yourself.",
    LOOPBACK.test(host) && "That address works only on the server's own machine.",
    tls && "If your site signed the server's certificate itself, give its file as `PURLIN_TLS_CA`.",
  ];
  return [
    text,
    h("div", { class: "actions" }, button("Copy", copy)),
    note(markedText(remarks.filter(Boolean).join(" "))),
  ];
}

export function firstPush(): HTMLElement {
  const lead =
    "Send a profiler's output from the folder `./output`, and it will appear here by itself.";
  return card("No jobs yet", h("p", {}, markedText(lead)), awaiting(pushCommand));
}
