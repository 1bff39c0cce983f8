// How B-scans are drawn. The settings hold for the whole page, and stay as they are from scan to scan.
"use strict";

const SURFACES = {
  ilm: { name: "Inner limiting membrane", short: "ILM", colour: [80, 220, 150] },
  bruch: { name: "Bruch’s membrane", short: "Bruch’s", colour: [255, 95, 175] },
};
const STRETCHES = [1, 2, 3];

const display = { mask: true, hiddenClasses: new Set(), opacity: 0.2, surfaces: true, stretch: 2 };

// Each element that depends on the settings has the class `follows-display` and a method `update`.
function changeDisplay(changes) {
  Object.assign(display, changes);
  for (const node of document.querySelectorAll(".follows-display")) node.update();
}

function followDisplay(node, update) {
  node.classList.add("follows-display");
  node.update = update;
  update();
  return node;
}

function toggleClass(name) {
  if (!display.hiddenClasses.delete(name)) display.hiddenClasses.add(name);
  changeDisplay({});
}

function control(tag, attributes, property, read, change, ...children) {
  const node = element(tag, { ...attributes, oninput: () => change(node[property]) }, children);
  return followDisplay(node, () => { node[property] = read(); });
}

// The switches, which are also the key to the colours. `hatched` says what hatching means, if there is any.
function toolbar(classes, { surfaces = false, hatched = null } = {}) {
  const checkbox = (name, read, change) => control("input", { type: "checkbox", name }, "checked", read, change);
  const swatch = (colour, kind = "") => element("span", { class: `swatch ${kind}`, style: `background: ${rgb(colour)}` });
  const label = (attributes, ...children) => element("label", attributes, children);
  return element("div", { class: "bar toolbar" },
    label({ class: "screen-only" }, checkbox("mask", () => display.mask, (mask) => changeDisplay({ mask })), "Mask"),
    classes.map(({ class: name, colour }) => label({ class: "name" },
      checkbox("class", () => !display.hiddenClasses.has(name), () => toggleClass(name)), swatch(colour), name)),
    surfaces && label({},
      checkbox("surfaces", () => display.surfaces, (on) => changeDisplay({ surfaces: on })),
      Object.values(SURFACES).map(({ short, colour }) => [swatch(colour, "line"), short])),
    hatched && element("span", {}, element("span", { class: "swatch hatched" }), ` ${hatched}`),
    label({ class: "screen-only" }, "Opacity",
      control("input", { type: "range", name: "opacity", max: 1, step: 0.05 }, "value",
        () => display.opacity, (value) => changeDisplay({ opacity: Number(value) }))),
    label({ class: "screen-only" }, "Depth",
      control("select", { name: "stretch" }, "value", () => display.stretch, (value) => changeDisplay({ stretch: Number(value) }),
        STRETCHES.map((value) => element("option", { value }, value === 1 ? "true aspect" : `stretched × ${value}`)))),
  );
}

// A line of help. Each entry is its keys, separated by spaces, and what they do.
function keyHelp(...entries) {
  const all = [...entries, ["M", "mask"], ["1 2 …", "classes"], ["A", "aspect"], ["+ − 0", "zoom"]];
  return element("p", { class: "keys muted screen-only" },
    all.map(([keys, action]) => [keys.split(" ").map((key) => [element("kbd", {}, key), "\u00a0"]), `${action}\u2003 `]),
    "Click a picture to zoom it with the wheel; drag it or use Shift and an arrow to pan.");
}

// A key works only a switch that is on show, so that nothing is hidden unnoticed.
function flipSwitch(name, index = 0) {
  const visible = [...document.querySelectorAll(".toolbar")].find((node) => node.offsetParent);
  visible?.querySelectorAll(`[name=${name}]`)[index]?.click();
}

onKeys(document, {
  m: () => flipSwitch("mask"),
  s: () => flipSwitch("surfaces"),
  a: () => changeDisplay({ stretch: STRETCHES[(STRETCHES.indexOf(display.stretch) + 1) % STRETCHES.length] }),
  ...Object.fromEntries([1, 2, 3, 4, 5, 6, 7, 8, 9].map((number) => [number, () => flipSwitch("class", number - 1)])),
});
