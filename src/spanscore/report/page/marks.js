// A reader's marks. Each is stored under its finding's id, so two tabs or two reports do not undo each other.
const marks = new Map();
const storageKey = (id) => `spanscore-mark-v1:${id}`;
let isStored = true;

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    isStored = false;
  }
}

function loadMarks() {
  withStorage((storage) => {
    for (const id of data.sessions.flatMap((session) => session.alarms)) {
      const mark = storage.getItem(storageKey(id));
      mark ? marks.set(id, mark) : marks.delete(id);
    }
  });
  showMarks();
}

function toggleMark(id, mark) {
  const isUndone = marks.get(id) === mark;
  isUndone ? marks.delete(id) : marks.set(id, mark);
  withStorage((storage) => (isUndone ? storage.removeItem(storageKey(id)) : storage.setItem(storageKey(id), mark)));
  showMarks();
}

function markButtons(alarm) {
  const buttons = ["right", "wrong"].map((mark) =>
    fill(button("mark", mark, () => toggleMark(alarm.id, mark)), { "data-alarm": alarm.id }, []),
  );
  return fill(html("div", "marking muted", "This alarm is ", buttons), { role: "group", "aria-label": "This alarm is" }, []);
}

function showMarks() {
  for (const each of document.querySelectorAll("button.mark")) {
    each.setAttribute("aria-pressed", marks.get(each.dataset.alarm) === each.textContent);
  }
  byId("download").hidden = !marks.size;
  byId("download").textContent = `Download ${counted(marks.size, "mark")}${isStored ? "" : ", which this browser cannot keep"}`;
}

function downloadMarks() {
  const entries = data.sessions
    .filter((session) => session.alarms.some((id) => marks.has(id)))
    .flatMap((session) =>
      turnsOf(session).flatMap((turn, at) =>
        turn.steps
          .flatMap((step) => step.alarms)
          .filter((alarm) => marks.has(alarm.id))
          .map(({ id, score, sentence }) => ({ id, mark: marks.get(id), session: session.name, turn: at + 1, score, finding: sentence.join("") })),
      ),
    );
  const file = new Blob([JSON.stringify({ format: "spanscore-marks", version: 1, marks: entries }, null, 2)], { type: "application/json" });
  Object.assign(html("a"), { href: URL.createObjectURL(file), download: "marks.json" }).click();
}
