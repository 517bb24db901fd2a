// Building the page. Texts only ever become text nodes.

const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const options = (names) => names.map((name) => html("option", { value: name }, name));
const integer = (value) => value.toLocaleString("en");
const share = (value) => value.toFixed(2);

function number(value) {
  if (value === null || value === undefined) return "–";
  return Math.abs(value) >= 1000 ? integer(Math.round(value)) : String(Number(value.toPrecision(3)));
}

// One of the pictures on an evaluation's sheet.
function still(sheet, [left, top, right, bottom]) {
  const viewBox = [left, top, right - left, bottom - top].join(" ");
  return svg("svg", { class: "still", viewBox, "aria-hidden": true }, svg("image", { href: sheet }));
}

