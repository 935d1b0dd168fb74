// The charts and tables above the runs.
const RUNS_PER_BAR = Math.ceil(data.runs.length / 40);
const MAX_CAUSES = 100;
const position = (at) => (hasTimes ? moment(data.runs[at]) : `run ${count(at + 1)}`);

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
    .map((mark) => ({ ...mark, at: data.runs.findIndex((run) => run.session === mark.session) }));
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
  return html("div", "", html("h3", "", name, html("span", "muted", total)), picture);
}

function driftNote(mark) {
  const since = position(data.runs.findIndex((run) => run.session === mark.session));
  const example = (session) => [" ", link("", { session }, "detail", own(session))];
  const suspects = mark.suspects.map((each) =>
    html("li", "", `${each.field} `, html("strong", "", own(each.value)), `: ${each.rates}. See`, each.examples.map(example)),
  );
  return [
    html("p", "drift", `Drift in ${mark.name} of `, own(mark.agent), ` from ${since}: ${percent(1 - mark.before)} → ${percent(1 - mark.now)} fail`),
    suspects.length
      ? html("div", "suspects", "It came with:", html("ul", "", suspects))
      : html("p", "suspects muted", "Nothing stands out: no model, prompt, release, agent, tool or kind of finding."),
  ];
}

function causesTable() {
  const runs = data.causes.map(() => 0);
  for (const run of data.runs) for (const cause of run.causes) runs[cause] += 1;
  const commonest = [...data.causes.keys()].sort((one, other) => runs[other] - runs[one]).slice(0, MAX_CAUSES);
  const rows = commonest.map((at) => [link("", { cause: at }, "list", own(data.causes[at].what)), own(data.causes[at].step), count(runs[at])]);
  return rows.length ? table(["cause", "step", "runs"], rows) : html("p", "muted", "No run failed.");
}

function placesTable() {
  const failures = data.places.map(() => new Map());
  for (const run of data.runs) for (const [at, name] of run.failed) failures[at].set(name, (failures[at].get(name) ?? 0) + 1);
  const total = (at) => [...failures[at].values()].reduce((sum, each) => sum + each, 0);
  const names = data.names.filter((name) => data.places.some((place) => place.scored[name]));
  const cell = (at, name) => {
    const [failed, scored] = [failures[at].get(name) ?? 0, data.places[at].scored[name]];
    const label = `${count(failed)} / ${count(scored)}`;
    return failed ? link("fail", { step: at, score: name }, "list", label) : scored > 0 && html("span", "muted", label);
  };
  const worstFirst = [...data.places.keys()].sort((one, other) => total(other) - total(one));
  const rows = worstFirst.map((at) => [own(data.places[at].title), ...names.map((name) => cell(at, name))]);
  return table(["step", ...names.map((name) => name.replaceAll("_", " "))], rows);
}

function showOverview() {
  const verdicts = ["fail", "pass", "unscored"].map((label) => {
    const runs = data.runs.filter((run) => run.verdict === label).length;
    return [" · ", html("span", label, `${count(runs)} ${label}`)];
  });
  fill(byId("totals"), {}, [`${counted(data.runs.length, "run")} in ${counted(data.sessions.length, "session")}`, verdicts]);
  fill(byId("charts"), {}, data.names.map(chart));
  fill(byId("drift"), {}, data.drift.map(driftNote));
  byId("causes").append(causesTable());
  byId("places").append(placesTable());
  if (data.routing.confusion.length) {
    const rows = data.routing.confusion.map((each) => [own(each.expected), own(each.chosen), count(each.count)]);
    byId("routing").append(html("h2", "", `Routing accuracy ${percent(data.routing.accuracy)}`), table(["expected", "chosen", "runs"], rows));
    byId("routing").hidden = false;
  }
}
