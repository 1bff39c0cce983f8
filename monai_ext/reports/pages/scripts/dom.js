// Building the page's elements. Users' text reaches it as text nodes, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const rgb = (colour) => `rgb(${colour})`;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function setAttributes(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value === false || value == null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  return node;
}

// Replaces the content of a node. Children may be nested lists; those that are false or null are left out.
function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null) node.append(child);
  }
  return node;
}

function element(tag, attributes = {}, ...children) {
  return fill(setAttributes(document.createElement(tag), attributes), children);
}

function shape(tag, attributes = {}, ...children) {
  return fill(setAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

function classLabel({ class: name, colour }) {
  return element("span", { class: "name" }, element("span", { class: "swatch", style: `background: ${rgb(colour)}` }), name);
}

// Where an event happened, in the coordinates of an SVG element.
function placeIn(node, event) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(node.getScreenCTM().inverse());
}

const tip = document.body.appendChild(element("div", { class: "tip", hidden: true }));

// Shows the lines that `describe(event)` returns beside the pointer, while it is over `node`.
function addTip(node, describe) {
  node.addEventListener("pointermove", (event) => {
    tip.textContent = describe(event).filter(Boolean).join("\n");
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.min(event.clientX + 14, document.documentElement.clientWidth - tip.offsetWidth)}px`;
    tip.style.top = `${event.clientY + 16}px`;
  });
  node.addEventListener("pointerleave", () => { tip.hidden = true; });
}

// Calls `actions[key]`, unless the key is being typed into a field or is one of the browser's own shortcuts.
function onKeys(node, actions) {
  node.addEventListener("keydown", (event) => {
    const arrow = event.key.startsWith("Arrow");
    const typing = event.target.matches("input[type=search], #filters select") || (arrow && event.target.matches("select, input[type=range]"));
    if (typing || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    const shifted = arrow && event.shiftKey ? `Shift+${event.key}` : event.key;
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : shifted];
    if (!action) return;
    event.preventDefault();
    tip.hidden = true;
    action();
  });
}
