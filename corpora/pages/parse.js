"use strict";
// The user's words reach the page only as text nodes.

const byId = (id) => document.getElementById(id);
const { signature, sentences } = JSON.parse(byId("data").textContent);
const SVG = "http://www.w3.org/2000/svg";
const LEVEL = 32; // pixels between a node and its children
const ruler = document.createElement("canvas").getContext("2d");
let sentence, position;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(SVG, tag), attributes, children);

const percent = (share) => (share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const meter = (share) =>
  html("div", { class: "meter" }, html("span", { style: `width: ${100 * share}%` }));

function textWidth(text, size) {
  ruler.font = `${size}px system-ui, sans-serif`;
  return ruler.measureText(text).width;
}

function headName(number) {
  const [label, word] = sentence.nodes[number];
  return `${label} ${sentence.words[word]}`;
}

// Words stand on the line y = 0, and trees grow upwards from them.
function drawForest(heads) {
  const shapes = [];
  let right = 0;

  function place(number, isExposed) {
    const [label, word, head, children] = sentence.nodes[number];
    const name = isExposed ? headName(number) : label;
    const width = textWidth(name, 12) + 12;
    const left = right;
    const below = children.map((child) => place(child, false));
    let x, y;
    if (below.length) {
      x = (below[0].x + below.at(-1).x) / 2;
      y = Math.min(...below.map((child) => child.y)) - LEVEL;
    } else {
      right += Math.max(width, textWidth(sentence.words[word], 14)) + 16;
      [x, y] = [(left + right) / 2, -20];
      shapes.push(svg("text", { x, y: 0 }, sentence.words[word]));
    }
    x = Math.max(x, left + width / 2 + 2);
    right = Math.max(right, x + width / 2 + 2);
    below.forEach((child, at) => {
      const ends = { x1: x, y1: y + 5, x2: child.x, y2: child.y - 12 };
      shapes.push(svg("line", { ...ends, class: at === head ? "head" : "" }));
    });
    if (isExposed) {
      shapes.push(svg("rect", { x: x - width / 2, y: y - 13, width, height: 18, rx: 5 }));
    }
    shapes.push(svg("text", { x, y, class: isExposed ? "exposed" : "label" }, name));
    return { x, y };
  }

  const top = Math.min(...heads.map((number) => place(number, true).y)) - 20;
  const [width, height] = [right, 6 - top];
  const label = `Trees headed by ${heads.map(headName).join(", ")}`;
  const frame = { width, height, viewBox: `0 ${top} ${width} ${height}` };
  return svg("svg", { ...frame, role: "img", "aria-label": label }, ...shapes);
}

function parseCard({ weight, heads }) {
  const summary = html(
    "div",
    { class: "summary" },
    html("b", {}, percent(weight)),
    meter(weight),
    html("small", {}, `exposed heads: ${heads.map(headName).join(" · ")}`),
  );
  return html("li", {}, summary, html("div", { class: "drawing" }, drawForest(heads)));
}

function showParses({ parses, beam }) {
  const cards = parses.length ? parses.map(parseCard) : [html("li", {}, "No word has been read.")];
  byId("parses").replaceChildren(...cards);
  byId("beam").textContent = parses.length ? `${parses.length} of ${beam}` : "";
  for (const drawing of document.querySelectorAll(".drawing")) {
    drawing.scrollLeft = drawing.scrollWidth;
  }
}

function showMeasures(step) {
  const measures = [
    ["Surprisal", step.surprisal],
    ["– syntactic", step.syntactic_surprisal],
    ["– lexical", step.surprisal - step.syntactic_surprisal],
    ["Parse entropy", step.parse_entropy],
  ].filter(([, bits]) => Number.isFinite(bits));
  byId("word").textContent = step.word + (step.unknown ? ", read as <unk>" : "");
  byId("measures").replaceChildren(
    ...measures.flatMap(([name, bits]) => [
      html("dt", {}, name),
      html("dd", {}, `${bits.toFixed(2)} bits`),
    ]),
  );
}

function showNextWords({ next }, actual) {
  byId("prediction").hidden = !next.length;
  byId("next").replaceChildren(
    ...next.map(([word, probability]) =>
      html(
        "li",
        { class: word === actual ? "actual" : "" },
        html("bdi", {}, word),
        meter(probability / next[0][1]),
        html("small", {}, percent(probability)),
      ),
    ),
  );
}

function showStep(wanted) {
  const { steps } = sentence;
  position = Math.max(0, Math.min(wanted, steps.length - 1));
  const hadFocus = byId("words").contains(document.activeElement);
  [...byId("words").children].forEach((button, at) => {
    button.tabIndex = at === position ? 0 : -1;
    button.ariaCurrent = at === position ? "step" : null;
    if (at === position && hadFocus) button.focus();
  });
  byId("back").ariaDisabled = position === 0;
  byId("forward").ariaDisabled = position === steps.length - 1;
  showParses(steps[position]);
  showMeasures(steps[position]);
  showNextWords(steps[position], steps[position + 1]?.scored_as);
  history.replaceState(null, "", `#${byId("sentence").selectedIndex + 1}.${position}`);
}

function wordButton({ word, surprisal, unknown }, at) {
  const button = html(
    "button",
    { type: "button" },
    html("small", {}, surprisal?.toFixed(1) ?? ""),
    html("span", { class: "bar", style: `height: ${Math.min(2.5 * (surprisal ?? 0), 60)}px` }),
    html("bdi", { class: unknown ? "unknown" : "" }, word),
  );
  button.addEventListener("click", () => showStep(at));
  return button;
}

function showSentence(index, step) {
  byId("sentence").selectedIndex = index;
  sentence = sentences[index];
  byId("words").replaceChildren(...sentence.steps.map(wordButton));
  showStep(step);
}

// The address ends in #sentence.word, so that a step can be linked to.
function followAddress() {
  const [, number = 1, step = 1] = location.hash.match(/^#(\d+)\.(\d+)$/) ?? [];
  showSentence(sentences[number - 1] ? number - 1 : 0, Number(step));
}

byId("signature").textContent = signature;
byId("sentence").append(
  ...sentences.map(({ words }, at) => html("option", {}, `${at + 1}. ${words.join(" ")}`)),
);
byId("sentence").hidden = sentences.length < 2;
byId("sentence").addEventListener("change", ({ target }) => showSentence(target.selectedIndex, 1));
byId("back").addEventListener("click", () => showStep(position - 1));
byId("forward").addEventListener("click", () => showStep(position + 1));
addEventListener("hashchange", followAddress);
addEventListener("keydown", (event) => {
  const moves = { ArrowLeft: position - 1, ArrowRight: position + 1, Home: 0, End: Infinity };
  const isForBrowser = event.altKey || event.ctrlKey || event.metaKey;
  if (event.key in moves && !isForBrowser && !event.target.matches?.("select, .drawing")) {
    event.preventDefault();
    showStep(moves[event.key]);
  }
});
followAddress();
