// A question in SQL, about one source or about the server's jobs. The link holds the statement.
import { loadReport, request } from "../backend";
import { caller, teamInView } from "../caller";
import { counted, messageOf } from "../format";
import { type Row, type Table, tableOf, texts } from "../report";
import { currentRoute, navigate, type Params, redraw } from "../route";
import { linkToJob, onlyKernel, type Selection } from "../selection";
import { awaiting, card, dialog, fold, note, warnings } from "../ui/blocks";
import { kernelName } from "../ui/cells";
import { button, type Choice, field, select, toolbar } from "../ui/controls";
import { type Child, download, h } from "../ui/dom";
import { linkToJobs } from "../ui/links";
import { dataTable, type TableOptions } from "../ui/table";
import { teamFilter } from "./job_filters";
import { jobLink } from "./source";
import { EXAMPLES } from "./sql_examples";
import { withRows } from "./tables";

const MOST_ROWS = 2000;

interface Subject {
  /** As the schema calls it. */
  of: "source" | "server";
  /** The parameters that name it. */
  asked: Params;
  links: (result: Table) => TableOptions["render"];
}

function editor(query: string, examples: Choice[]): HTMLElement {
  const run = (statement: string): void => {
    if (statement === (currentRoute().params.get("query") ?? "")) redraw();
    else navigate({ query: statement });
  };
  const input = h(
    "textarea",
    {
      rows: Math.min(20, Math.max(4, query.split("\n").length + 1)),
      spellcheck: "false",
      placeholder: examples[0]?.[0],
      onkeydown: (event) => {
        const isEnter = event instanceof KeyboardEvent && event.key === "Enter";
        if (isEnter && (event.ctrlKey || event.metaKey)) run(input.value.trim());
      },
    },
    query,
  );
  const example = select([["", "Examples…"], ...examples], "", run);
  example.ariaLabel = "Examples";
  return card(
    undefined,
    field("One SELECT statement, in SQLite's dialect", input),
    h(
      "div",
      { class: "actions" },
      button("Run", () => run(input.value.trim()), { class: "primary", title: "Ctrl+Enter" }),
      example,
      note("The address of this page holds the statement, so you can send it on."),
    ),
  );
}

async function result(query: string, { asked, links }: Subject): Promise<Child> {
  const params = { ...asked, query };
  const report = await loadReport("sql", { ...params, limit: String(MOST_ROWS) }, { fresh: true });
  const table = tableOf(report, "sql");
  const total = table.total_rows ?? table.rows.length;
  const saveAll = (): void => {
    request("sql", { ...params, "output-format": "csv", table: "sql" })
      .then(async (response) => download("sql.csv", await response.blob()))
      .catch((error: unknown) => dialog("Not saved", messageOf(error)));
  };
  const heads = Object.fromEntries(table.columns.map(({ name }) => [name, name]));
  return [
    warnings(report.warnings),
    card(
      counted(total, "row"),
      dataTable(table, { heads, render: links(table) }),
      total > table.rows.length && toolbar(button("Download all rows", saveAll)),
    ),
  ];
}

async function schema({ of, asked }: Subject): Promise<Child> {
  const report = await loadReport("sql", { source: asked.source, schema: "true" });
  const own = (id: string): Table => withRows(tableOf(report, id), "Of", of);
  const [tables, columns] = [own("tables"), own("schema")];
  return tables.rows.map((row) => {
    const name = texts(tables, "Table")(row);
    return fold([h("code", {}, name), ` ${texts(tables, "Meaning")(row)}`], () =>
      dataTable(withRows(columns, "Table", name), { columns: ["Column", "Type", "Meaning"] }),
    );
  });
}

function sqlView(subject: Subject, params: URLSearchParams): Child {
  const query = params.get("query") ?? "";
  return [
    editor(query, EXAMPLES[subject.of]),
    query && awaiting(() => result(query, subject)),
    fold("Tables and columns", () => awaiting(() => schema(subject)), query === ""),
  ];
}

export function jobSqlView(selection: Selection, params: URLSearchParams): Child {
  const links = (): TableOptions["render"] => ({
    kernel: (name) =>
      typeof name === "string"
        ? kernelName(name, selection.link("overview", onlyKernel(name)))
        : undefined,
  });
  const asked = selection.query("member", "rank", "steps", "arch");
  return sqlView({ of: "source", asked, links }, params);
}

function linksOfServer(table: Table): TableOptions["render"] {
  const text = (name: string, row: Row): string => texts(table, name)(row);
  // Across teams, a job's name alone does not say which job it is.
  const ofOneTeam = !caller()?.allTeams || currentRoute().params.has("team");
  const team = (row: Row): string => text("team", row) || (ofOneTeam ? teamInView() : "");
  return {
    job: (job, row) =>
      typeof job !== "string"
        ? undefined
        : team(row)
          ? jobLink(job, team(row))
          : linkToJobs(job, { search: job }, "Find this job"),
    kernel: (kernel, row) =>
      typeof kernel === "string" && text("job", row) && team(row)
        ? kernelName(
            kernel,
            linkToJob({ source: `job:${text("job", row)}`, team: team(row), kernel }),
          )
        : undefined,
    value: (value, row) => {
      const label = `${text("label", row)}=${String(value)}`;
      return text("label", row) ? linkToJobs(String(value), { label }, label) : undefined;
    },
  };
}

export function siteSqlView(params: URLSearchParams): Child {
  return [
    toolbar(teamFilter()),
    sqlView({ of: "server", asked: {}, links: linksOfServer }, params),
  ];
}
