// One session, with the open run among its other turns.
const MAX_HITS = 200;
const foldedTexts = new Map(); // By key: a function that opens the text and highlights a range in it.

function hitsOf(text, pattern) {
  const ranges = [];
  for (const hit of pattern ? text.matchAll(pattern) : []) {
    if (ranges.push([hit.index, hit.index + hit[0].length, "hit"]) === MAX_HITS) break;
  }
  return ranges;
}

// Each range has a start, an end and a class. They may overlap.
function highlighted(text, ranges) {
  const cuts = [...new Set([0, text.length, ...ranges.flatMap(([start, end]) => [start, end])])].sort((one, other) => one - other);
  return cuts.slice(1).map((end, at) => {
    const classes = ranges.filter((range) => range[0] <= cuts[at] && end <= range[1]).map((range) => range[2]);
    const piece = text.slice(cuts[at], end);
    return classes.length ? html("mark", [...new Set(classes)].join(" "), piece) : piece;
  });
}

function textView(text, isData, ranges) {
  return fill(html("p", isData ? "said data" : "said", highlighted(text, ranges)), { dir: isData ? "ltr" : "auto" }, []);
}

function folded(item, pattern) {
  const text = item.text ?? data.pool[item.pooled];
  const hits = "text" in item ? hitsOf(text, pattern) : [];
  const view = html("details", "text" in item ? "" : "given", html("summary", "", own(item.title)), textView(text, item.data, hits));
  view.open = hits.length > 0;
  return remember(item, view, text, hits);
}

function remember(item, view, text, hits) {
  foldedTexts.set(item.key, (range) => {
    view.lastChild.replaceWith(textView(text, item.data, range ? [...hits, [...range, "source"]] : hits));
    view.open = true;
    return view.querySelector("mark.source") ?? view;
  });
  return view;
}

function jumpTo(node) {
  node.tabIndex = -1;
  node.focus({ preventScroll: true });
  node.scrollIntoView({ block: "center" });
}

function evidenceView({ label, key, place, path, quote, range }) {
  const visit = (event) => {
    const [source, origin] = [foldedTexts.get(key)(range), event.currentTarget];
    document.querySelector("button.return")?.remove();
    const back = button("return", "↩ finding", () => (back.remove(), origin.focus(), origin.scrollIntoView({ block: "center" })));
    source.after(back);
    jumpTo(source);
  };
  const where = key && [label === "It comes from" ? " " : ", in ", button("link", own(place), visit)];
  return html("div", "muted", label, where, ": ", path && [own(path, "data"), ": "], own(quote, "quote"));
}

function alarmView(alarm) {
  const sentence = alarm.sentence.map((piece, at) => (at % 2 ? html("q", "", own(piece)) : piece));
  return html("div", "alarm", html("div", "sentence", sentence), alarm.evidence && evidenceView(alarm.evidence), markButtons(alarm));
}

function stepView(step, pattern) {
  const chips = step.scores.map(([name, score, label, reason]) =>
    fill(html("span", label, `${name} ${score === null ? "" : Math.round(score * 100) / 100} ${label}`), { title: reason }, []),
  );
  const facts = Object.entries(step.facts).map(([name, value]) => html("span", "muted", `${name} ${value}`));
  const faults = step.alarms.filter((alarm) => alarm.range).map((alarm) => [...alarm.range, "fault"]);
  const said = step.said && textView(step.said, step.kind === "tool", [...faults, ...hitsOf(step.said, pattern)]);
  const alarms = step.alarms.map(alarmView);
  const view = html(
    "div",
    alarms.length ? "step failed" : "step",
    html("div", "head", html("span", "muted", step.kind), html("strong", "", own(step.name)), chips, facts),
    alarms.length && said ? html("div", "beside", said, html("div", "", alarms)) : [said, alarms],
    step.texts.map((item) => folded(item, pattern)),
  );
  view.style.setProperty("--depth", Math.min(step.depth, 6));
  return view;
}

function turnView(turn, run, isOpen, pattern) {
  const { message } = turn;
  const hits = hitsOf(message.text, pattern);
  const about = [run.time && `${moment(run)} UTC`, ...run.traits, run.trace && `trace ${run.trace}`].filter(Boolean).join(" · ");
  return html(
    "article",
    isOpen ? "turn open" : "turn",
    html("h4", "", `Turn ${run.turn} `, html("span", run.verdict, run.verdict), " ", own(about, "muted")),
    turn.given.map((item) => folded(item, pattern)),
    remember(message, html("div", "user", html("span", "muted", "user"), textView(message.text, false, hits)), message.text, hits),
    turn.steps.map((step) => stepView(step, pattern)),
  );
}

function showConversation(run, pattern) {
  foldedTexts.clear();
  const runs = new Map(data.runs.filter((each) => each.session === run.session).map((each) => [each.turn, each]));
  const turns = turnsOf(sessionOf(run)).map((turn, at) => turnView(turn, runs.get(at + 1), at + 1 === run.turn, pattern));
  const pane = html("div", "turns", turns);
  const toList = button("link", "↑ list", () => (document.querySelector(".run[aria-current]") ?? byId("list")).focus());
  const title = html("h3", "", html("span", run.verdict, run.verdict), " ", own(sessionOf(run).name), `, turn ${run.turn} of ${turns.length}`);
  byId("detail").replaceChildren(html("div", "bar", title, toList), pane);
  showMarks();
  // The turn's start, unless its first hit or failure would then be out of sight.
  const open = turns[run.turn - 1];
  const first = open.querySelector("mark.hit") ?? open.querySelector(".failed") ?? open;
  const offset = (node) => node.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  pane.scrollTop = Math.max(offset(open), offset(first) - pane.clientHeight / 2);
}
