// One view shows at a time, so that it prints by itself. The address says which: #scans, #eyes, #label, #eye/NAME, or
// #scan/NAME with perhaps /B-SCAN.
"use strict";

const PAGE_TITLE = document.title;
const viewKeys = {};
let lastList = "scans";
let lastOpened = null;

function reveal(id, { title = null, models = null, keys = {} } = {}) {
  for (const view of document.querySelectorAll(".view")) view.hidden = view.id !== id;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${lastList}` ? "page" : null;
  for (const line of document.querySelectorAll("[data-model]")) line.hidden = Boolean(models) && !models.includes(line.dataset.model);
  document.querySelector("#models .warning")?.toggleAttribute("hidden", Boolean(models));
  document.title = title ? `${title} · ${PAGE_TITLE}` : PAGE_TITLE;
  for (const key of Object.keys(viewKeys)) delete viewKeys[key];
  Object.assign(viewKeys, keys);
  tip.hidden = true;
}

function showList(id) {
  lastList = id;
  reveal(id);
  lastOpened?.list.focus(lastOpened.item);
}

// Shows what `loading` resolves to, with steps to the item's neighbours in `list` as that is sorted and filtered.
async function showItem(id, list, item, loading) {
  const wanted = location.hash;
  const view = await loading;
  if (location.hash !== wanted) return;
  const linked = list.shown.filter((other) => list.linkOf(other));
  const step = (text, link) => element("button", { disabled: !link, onclick: () => link.click() }, text);
  const [previous, next] = [step("Previous", list.linkOf(linked[linked.indexOf(item) - 1])), step("Next", list.linkOf(linked[linked.indexOf(item) + 1]))];
  const back = () => { location.hash = lastList; };
  fill(byId(id),
    element("div", { class: "bar title" }, element("h2", {}, view.title), view.labels,
      element("span", { class: "bar steps screen-only" },
        linked.includes(item) && element("span", { class: "muted" }, `${linked.indexOf(item) + 1} of ${linked.length}`),
        previous, next, element("button", { onclick: () => print() }, "Print"))),
    view.nodes);
  reveal(id, { ...view, keys: { ...view.keys, n: () => next.click(), p: () => previous.click(), Escape: back } });
  view.start?.();
  lastOpened = { list, item };
  setAttributes(byId(id), { tabindex: -1 }).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function route() {
  const [kind, key, detail] = location.hash.slice(1).split("/");
  const number = /^\d+$/.test(detail) ? Number(detail) : null;
  const eye = kind === "eye" && eyes.find((other) => eyeKey(other) === key);
  if (eye) {
    lastList = "eyes";
    return showItem("eye", eyeList, eye, eyeView(eye));
  }
  const scan = kind === "scan" && scans.find((other) => other.classes && scanKey(other) === key);
  if (!scan) return showList(byId(kind)?.matches("#label, #eyes") ? kind : "scans");
  const toLabel = lastList === "label" && labelList.items.find((item) => item.image === scan.image && item.bscan === number);
  if (!toLabel) lastList = "scans";
  return showItem("scan", toLabel ? labelList : scanList, toLabel || scan, scanView(scan, number));
}

onKeys(document, viewKeys);
addEventListener("hashchange", route);
setUpScanList();
if (!location.hash && scans.length === 1 && scans[0].classes) location.replace(scanLink(scans[0]).hash);
else route();
