"use strict";
// Everything from a trace goes into the page as a text node. Nothing here parses HTML.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const hasTimes = data.runs.every((run) => run.time);
const sessionOf = (run) => data.sessions[run.session];
const turnsOf = (session) => (session.parsed ??= JSON.parse(session.turns));

const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(share * 1000) / 10}%`;
const moment = (run) => new Date(run.time).toISOString().slice(0, 16).replace("T", " ");

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(2)) if (child) node.append(child);
  return node;
}
const html = (tag, className, ...children) => fill(document.createElement(tag), className ? { class: className } : {}, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
// Words from a trace keep their own direction, and do not turn the words around them.
const own = (text, className = "") => html("bdi", className, text);

function button(className, label, onclick) {
  return Object.assign(html("button", className, label), { type: "button", onclick });
}

// On a phone each row becomes a card, and a cell shows its heading.
function table(headings, rows) {
  const cell = (content, at) => fill(html("td", "", content), { "data-heading": headings[at] }, []);
  const head = html("thead", "", html("tr", "", headings.map((heading) => html("th", "", heading))));
  return html("table", "", head, html("tbody", "", rows.map((cells) => html("tr", "", cells.map(cell)))));
}
