// The list of runs, its filters and its search.
const PAGE_SIZE = 100;
let listed = { key: null, runs: [], shown: 0 };

// Case and white space make no difference, so JSON is found however it is laid out.
function patternOf(query) {
  const pieces = query.match(/[{}[\]:,]|[^\s{}[\]:,]+|\s+/g) ?? [];
  const words = pieces.map((piece) => (piece.trim() ? piece.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") : ""));
  return query.trim() ? new RegExp(words.filter(Boolean).join("\\s*"), "gi") : null;
}

// The run's own words. The instruction, which every run shares, and the page's labels are left out.
function textsOf(run) {
  const turn = turnsOf(sessionOf(run))[run.turn - 1];
  const ofSteps = turn.steps.flatMap((step) => [step.kind === "tool" && step.name, step.said, ...step.texts.map((item) => item.text)]);
  return [sessionOf(run).name, run.trace, turn.message.text, ...turn.given.map((item) => item.text), ...ofSteps].filter(Boolean);
}

function passes(run, { verdict, cause, step, score }) {
  return (
    (!verdict || run.verdict === verdict) &&
    (!cause || run.causes.includes(Number(cause))) &&
    (!step || run.failed.some(([at, name]) => at === Number(step) && name === score))
  );
}

function rowView(run, view) {
  const causes = run.causes.map((at) => data.causes[at]);
  const title = data.places[view.step]?.title;
  const cause = data.causes[view.cause] ?? causes.find((each) => each.step === title && each.score === view.score) ?? causes[0];
  const when = run.time && html("span", "muted when", moment(run).slice(5));
  const name = html("div", "", when, html("span", run.verdict, run.verdict), " ", own(sessionOf(run).name), `, turn ${run.turn}`);
  const summary = fill(html("div", "muted", cause ? cause.what : run.message), { dir: "auto" }, []);
  return link("run", { ...filtersOf(view), ...placeOf(run) }, "detail", name, summary);
}

function addRows(view, until) {
  const rows = listed.runs.slice(listed.shown, until).map((run) => rowView(run, view));
  listed.shown += rows.length;
  byId("list").querySelector(".more")?.remove();
  const more = listed.shown < listed.runs.length && button("more", "Show more", () => addRows(view, listed.shown + PAGE_SIZE)[0].focus());
  fill(byId("list"), {}, [rows, more]);
  return rows;
}

function listRuns(view, pattern) {
  const found = data.runs.filter((run) => !pattern || (run.texts ??= textsOf(run)).some((text) => text.search(pattern) >= 0));
  const runs = found.filter((run) => passes(run, view));
  listed = { key: addressOf(filtersOf(view)), runs: hasTimes ? runs.reverse() : runs, shown: 0 };
  byId("list").replaceChildren();
  addRows(view, PAGE_SIZE);
  byId("shown").textContent = `${count(runs.length)} of ${count(data.runs.length)}`;
  const hidden = pattern ? found.length - runs.length : 0;
  const showAll = link("", { q: view.q }, "list", "Show all");
  byId("hidden").replaceChildren(...(hidden ? [`The filters hide ${counted(hidden, "matching run")}. `, showAll] : []));
}

function showFilters(view) {
  const [cause, place] = [data.causes[view.cause], data.places[view.step]];
  byId("verdict").value = view.verdict ?? "";
  if (byId("search").value !== (view.q ?? "")) byId("search").value = view.q ?? "";
  byId("narrowed").hidden = !cause && !place;
  byId("narrowed").replaceChildren(own(cause ? `${cause.step}: ${cause.what}` : `${place?.title} fails ${view.score}`), " ✕");
}

function askedRun(view) {
  const runs = data.runs.filter((run) => sessionOf(run).name === view.session);
  return runs.find((run) => (view.turn ? run.turn === Number(view.turn) : run.verdict === "fail")) ?? (view.turn ? null : runs[0]);
}

function show() {
  const view = readAddress();
  const pattern = patternOf(view.q ?? "");
  showFilters(view);
  if (listed.key !== addressOf(filtersOf(view))) listRuns(view, pattern);
  const run = view.session ? askedRun(view) : listed.runs[0];
  document.querySelector(".run[aria-current]")?.removeAttribute("aria-current");
  if (!run) {
    const why = view.session ? "This report has no such run." : byId("hidden").textContent ? "Only runs that the filters hide match." : "No run matches.";
    return byId("detail").replaceChildren(html("p", "muted", why));
  }
  history.replaceState(null, "", addressOf({ ...filtersOf(view), ...placeOf(run) }));
  const at = listed.runs.indexOf(run);
  if (at >= listed.shown) addRows(view, at + 1);
  const row = byId("list").children[at];
  row?.setAttribute("aria-current", "true");
  const [list, top] = [byId("list"), row?.offsetTop];
  if (top < list.scrollTop || top + row?.offsetHeight > list.scrollTop + list.clientHeight) list.scrollTop = top - list.clientHeight / 2;
  showConversation(run, pattern);
}

const withFilters = (changes) => ({ ...filtersOf(readAddress()), ...changes });
byId("verdict").onchange = () => go(withFilters({ verdict: byId("verdict").value }));
// A search is one step in the history, however many keys it takes. The open run stays while it matches.
byId("search").oninput = () => {
  const [before, q] = [readAddress(), byId("search").value];
  const [open, pattern] = [askedRun(before), patternOf(q)];
  const stays = open && passes(open, before) && (!pattern || textsOf(open).some((text) => text.search(pattern) >= 0));
  go({ ...withFilters({ q }), ...(stays ? placeOf(open) : {}) }, { replace: Boolean(before.q) });
};
byId("narrowed").onclick = () => (go(withFilters({ cause: "", step: "", score: "" })), byId("list").focus());
byId("skip").onclick = () => byId("verdict").focus();
byId("download").onclick = downloadMarks;
addEventListener("popstate", show);
addEventListener("storage", loadMarks);

const wasLinkedTo = location.hash.length > 1;
showOverview();
loadMarks();
show();
if (wasLinkedTo) byId("detail").scrollIntoView({ block: "end" });
