// The address holds the open run and the filters. All that is shown follows from it.
const FILTERS = ["verdict", "q", "cause", "step", "score"];

function readAddress() {
  const asked = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const hasFailures = data.runs.some((run) => run.verdict === "fail");
  return location.hash.length > 1 || !hasFailures ? asked : { verdict: "fail" };
}

function addressOf(view) {
  const fields = Object.entries(view).filter(([, value]) => value || value === 0);
  return `#${new URLSearchParams(fields.length ? fields : { all: 1 })}`;
}

const filtersOf = (view) => Object.fromEntries(FILTERS.map((name) => [name, view[name]]));
const placeOf = (run) => ({ session: sessionOf(run).name, turn: run.turn });

function go(view, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", addressOf(view));
  show();
}

// A real link, so that it works by keyboard and in a new tab. `target` is what the reader sees next.
function link(className, view, target, ...children) {
  const node = fill(html("a", className, children), { href: addressOf(view) }, []);
  node.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(view);
    byId(target).focus({ preventScroll: true });
    (target === "detail" && matchMedia("(max-width: 860px)").matches ? byId("detail") : byId("runs")).scrollIntoView();
  };
  return node;
}
