"use strict";
// Everything from a trace goes into the page as a text node. Nothing here parses HTML.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const PAGE_SIZE = 100;
const RUNS_PER_BAR = Math.ceil(data.runs.length / 40);
const hasTimes = data.runs.every((run) => run.time);
let narrowing = null;

const count = (number) => number.toLocaleString("en");
const percent = (share) => `${Math.round(share * 1000) / 10}%`;
const moment = (run) => new Date(run.time).toISOString().slice(0, 16).replace("T", " ");
const position = (at) => (hasTimes ? moment(data.runs[at]) : `run ${count(at + 1)}`);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}
const html = (tag, className, ...children) => fill(document.createElement(tag), className ? { class: className } : {}, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function table(headings, rows) {
  const body = rows.map(({ cells, choose }) => {
    const row = html("tr", "", cells.map((cell) => html("td", "", cell)));
    if (choose) {
      row.tabIndex = 0;
      row.onclick = choose;
      row.onkeydown = (event) => event.key === "Enter" && choose();
    }
    return row;
  });
  return html("table", "", html("tr", "", headings.map((heading) => html("th", "", heading))), body);
}

function failureShare(runs, name) {
  const labels = runs.map((run) => run.labels[name]);
  const failed = labels.filter((label) => label === "fail").length;
  const scored = failed + labels.filter((label) => label === "pass").length;
  return { failed, scored, share: scored ? failed / scored : 0 };
}

function barsOf(name) {
  const bars = [];
  for (let at = 0; at < data.runs.length; at += RUNS_PER_BAR) bars.push({ at, ...failureShare(data.runs.slice(at, at + RUNS_PER_BAR), name) });
  return bars;
}

// The charts share one scale, so that noise in one does not look like the trouble in another.
const ceiling = Math.max(0.1, ...data.names.flatMap(barsOf).map((bar) => Math.ceil(bar.share * 10) / 10));

function chart(name) {
  const [left, width, top, height] = [40, 360, 8, 92];
  const bars = barsOf(name);
  const x = (at) => left + (width * at) / (RUNS_PER_BAR * bars.length);
  const y = (share) => top + height * (1 - share / ceiling);
  const marks = data.drift
    .filter((mark) => mark.name === name)
    .map((mark) => ({ ...mark, at: data.runs.findIndex((run) => run.order === mark.order) }));
  const picture = svg(
    "svg",
    { viewBox: "0 0 402 120", role: "img", "aria-label": `Share of runs that fail ${name}` },
    [0, ceiling / 2, ceiling].flatMap((share) => [
      svg("line", { x1: left, x2: left + width, y1: y(share), y2: y(share) }),
      svg("text", { x: left - 5, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
    ]),
    bars.map((bar) =>
      svg(
        "rect",
        { x: x(bar.at) + 1, width: width / bars.length - 2, y: y(bar.share), height: y(0) - y(bar.share) },
        svg("title", {}, `From ${position(bar.at)}: ${bar.failed} of ${bar.scored} failed`),
      ),
    ),
    marks.map((mark) => svg("line", { class: "drift", x1: x(mark.at), x2: x(mark.at), y1: 0, y2: y(0) })),
    svg("text", { x: left, y: 116 }, position(0)),
    svg("text", { x: left + width, y: 116, "text-anchor": "end" }, position(data.runs.length - 1) + (hasTimes ? " UTC" : "")),
  );
  const whole = failureShare(data.runs, name);
  const total = whole.scored ? ` ${percent(whole.share)} of ${count(whole.scored)} scored runs` : " never scored";
  const notes = marks.map((mark) =>
    html("p", "drift", `Drift in ${mark.agent} from ${position(mark.at)}: ${percent(1 - mark.before)} → ${percent(1 - mark.now)} fail`),
  );
  return html("div", "", html("h3", "", name, html("span", "muted", total)), picture, notes);
}

function narrow(title, test) {
  narrowing = test;
  byId("narrowed").hidden = !test;
  byId("narrowed").textContent = `${title} ✕`;
  byId("verdict").value = "";
  listRuns();
  byId("list").scrollIntoView({ block: "nearest" });
}

function causesTable() {
  const runs = data.causes.map(() => 0);
  for (const run of data.runs) for (const cause of run.causes) runs[cause] += 1;
  const rows = data.causes.map((cause, at) => ({
    runs: runs[at],
    cells: [count(runs[at]), cause.step, cause.what],
    choose: () => narrow(`${cause.score} of ${cause.step}`, (run) => run.causes.includes(at)),
  }));
  rows.sort((one, other) => other.runs - one.runs);
  return rows.length ? table(["runs", "step", "cause"], rows.slice(0, 100)) : html("p", "muted", "No run failed.");
}

function placesTable() {
  const cell = ([passed, failed] = [0, 0]) =>
    passed + failed ? html("span", failed ? "fail" : "muted", `${count(failed)} / ${count(passed + failed)}`) : html("span", "muted", "–");
  const rows = data.places.map((place, at) => {
    const title = place.step ? `${place.agent} > ${place.step}` : place.agent;
    return {
      failed: Object.values(place.counts).reduce((sum, counts) => sum + counts[1], 0),
      cells: [title, ...data.names.map((name) => cell(place.counts[name]))],
      choose: () => narrow(title, (run) => run.places.includes(at)),
    };
  });
  rows.sort((one, other) => other.failed - one.failed);
  return table(["failed / scored", ...data.names.map((name) => name.replaceAll("_", " "))], rows);
}

function stepView(step) {
  const failures = step.scores.filter(([, , label, reason]) => label === "fail" && reason);
  const chips = step.scores.map(([name, score, label, reason]) => {
    const chip = html("span", label, `${name} ${score === null ? "" : Math.round(score * 100) / 100} ${label}`);
    chip.title = reason;
    return chip;
  });
  const facts = Object.entries(step.facts).map(([name, value]) => html("span", "muted", `${name} ${value}`));
  const said = step.text.length > 0 && html("p", step.kind === "tool" ? "said data" : "said", step.text.map((piece, at) => (at % 2 ? html("mark", "", piece) : piece)));
  const evidence = step.findings.map(([value, problem, nearest]) =>
    html("div", "evidence", html("mark", "", value), ` ${problem}`, nearest && html("div", "muted", "Nearest evidence: ", html("span", "data", nearest))),
  );
  const view = html(
    "div",
    failures.length ? "step failed" : "step",
    html("div", "head", html("span", "muted", step.kind), html("strong", "", step.name), chips, facts),
    evidence.length && said ? html("div", "beside", said, html("div", "", evidence)) : [said, ...evidence],
    failures.filter(([, , , , hasFindings]) => !hasFindings).map(([, , , reason]) => html("div", "fail", reason)),
    step.result && html("details", "", html("summary", "", "result"), html("p", "said data", step.result)),
  );
  view.style.marginLeft = `${Math.min(step.depth, 8) * 16}px`;
  return view;
}

function showRun(run, button) {
  document.querySelector(".run[aria-current]")?.removeAttribute("aria-current");
  button.setAttribute("aria-current", "true");
  const about = [run.time && `${moment(run)} UTC`, run.trace && `trace ${run.trace}`].filter(Boolean).join(" · ");
  byId("detail").replaceChildren(
    html("h3", "", html("span", run.verdict, run.verdict), ` ${run.session}, turn ${run.turn} `, html("span", "muted", about)),
    html("p", "said", run.message && html("strong", "", "User: "), run.message),
    ...JSON.parse(run.steps).map(stepView),
  );
  byId("detail").scrollTop = 0;
}

function addPage(runs, start) {
  for (const run of runs.slice(start, start + PAGE_SIZE)) {
    const when = run.time && html("span", "muted when", moment(run).slice(5));
    const title = html("div", "", when, html("span", run.verdict, run.verdict), ` ${run.session}`, run.turn > 1 && `, turn ${run.turn}`);
    const cause = data.causes[run.causes[0]];
    const button = html("button", "run", title, html("div", "muted", cause ? cause.what : run.message));
    button.onclick = () => showRun(run, button);
    byId("list").append(button);
  }
  if (start + PAGE_SIZE < runs.length) {
    const more = html("button", "more", "Show more");
    more.onclick = () => (more.remove(), addPage(runs, start + PAGE_SIZE));
    byId("list").append(more);
  }
}

function listRuns() {
  const [verdict, words] = [byId("verdict").value, byId("search").value.toLowerCase()];
  const mentions = (run) => (run.searched ??= `${run.session} ${run.trace ?? ""} ${run.message} ${run.steps}`.toLowerCase()).includes(words);
  const runs = data.runs.filter((run) => (!verdict || run.verdict === verdict) && (!narrowing || narrowing(run)) && (!words || mentions(run)));
  if (hasTimes) runs.reverse();
  byId("shown").textContent = `${count(runs.length)} of ${count(data.runs.length)}`;
  byId("list").replaceChildren();
  byId("detail").replaceChildren(html("p", "muted", "No run matches."));
  addPage(runs, 0);
  document.querySelector(".run")?.click();
}

const verdicts = ["fail", "pass", "unscored"].map((label) => [label, data.runs.filter((run) => run.verdict === label).length]);
byId("totals").append(
  `${count(data.runs.length)} runs in ${count(data.sessions)} sessions`,
  ...verdicts.flatMap(([label, runs]) => [" · ", html("span", label, `${count(runs)} ${label}`)]),
);
byId("charts").append(...data.names.map(chart));
byId("causes").append(causesTable());
byId("places").append(placesTable());
if (data.routing.confusion.length) {
  const rows = data.routing.confusion.map((each) => ({ cells: [each.expected, each.chosen, count(each.count)] }));
  byId("routing").append(html("h2", "", `Routing accuracy ${percent(data.routing.accuracy)}`), table(["expected", "chosen", "runs"], rows));
  byId("routing").hidden = false;
}
byId("verdict").value = verdicts[0][1] ? "fail" : "";
byId("verdict").onchange = byId("search").oninput = listRuns;
byId("narrowed").onclick = () => narrow("", null);
listRuns();
