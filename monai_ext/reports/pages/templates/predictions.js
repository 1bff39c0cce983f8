// Only the scan on show is parsed and decoded. Users' text reaches the page as text nodes, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const cohort = document.querySelector("#cohort tbody");
let scan, row;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function format(value, digits = 1) {
  if (value == null) return "–";
  return value > 0 && value < 10 ** -digits ? `<${(10 ** -digits).toFixed(digits)}` : value.toFixed(digits);
}

function classLabel(figures) {
  return element("span", {}, element("span", { className: "swatch", style: `background: rgb(${figures.colour})` }), figures.class);
}

// A row per class. Each column is a heading and a function from the class's figures to text.
function fillTable(id, columns) {
  const line = (tag, first, cells) =>
    element("tr", {}, element(tag, {}, first), ...cells.map((cell) => element(tag, { className: "number" }, cell)));
  byId(id).replaceChildren(
    element("thead", {}, line("th", "Class", columns.map(([heading]) => heading))),
    element("tbody", {}, ...scan.classes.map((figures) => line("td", classLabel(figures), columns.map(([, text]) => text(figures))))),
  );
}

function nearest(values, target) {
  const distances = values.map((value) => Math.abs(value - target));
  return distances.indexOf(Math.min(...distances));
}

// In mm from the centre of the grid, with B-scan 0 at the top unless it is known to be inferior.
function drawMap(caption, picture) {
  const [left, right] = scan.maps.x_edges, [first, last] = scan.maps.y_edges;
  const flip = scan.first_bscan === "inferior" ? -1 : 1;
  const box = { x: left, y: first, width: right - left, height: last - first };
  const content = shape("g", { transform: `scale(1 ${flip})` }, shape("rect", { ...box, fill: "#0b0e14" }));
  if (picture) content.append(shape("image", { ...box, href: picture, preserveAspectRatio: "none" }));
  content.append(...[0.5, 1.5, 3].map((r) => shape("circle", { r })));
  for (const angle of [45, 135, 225, 315]) content.append(shape("line", { x1: 0.5, x2: 3, transform: `rotate(${angle})` }));
  content.append(shape("line", { class: "current", x1: left, x2: right }));

  const [x0, x1] = [Math.min(left, -3), Math.max(right, 3)];
  const [y0, y1] = [Math.min(flip * first, flip * last, -3), Math.max(flip * first, flip * last, 3)];
  const map = shape("svg", { viewBox: `${x0} ${y0} ${x1 - x0} ${y1 - y0}` }, content);
  [[1, 0], [0, 1], [-1, 0], [0, -1]].forEach(([x, y], side) => {
    const initial = scan.sectors?.[5 + side]?.split("_")[1][0].toUpperCase();
    if (initial) map.append(shape("text", { x: 2.7 * x, y: 2.7 * y * flip }, initial));
  });

  const place = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(content.getScreenCTM().inverse());
  map.onpointermove = (event) => {
    const { x, y } = place(event);
    const inside = left <= x && x < right && first <= y && y < last;
    const ascan = Math.floor((x - left) / box.width * scan.shape[0]);
    byId("pointer").textContent = inside ? `A-scan ${ascan}, B-scan ${nearest(scan.maps.y, y)}` : "";
  };
  map.onclick = (event) => {
    byId("slider").value = nearest(scan.pictures.map(({ index }) => scan.maps.y[index]), place(event).y);
    showBscan();
  };
  return element("figure", {}, element("figcaption", {}, caption), map);
}

function showBscan() {
  const { index, grey, labels } = scan.pictures[byId("slider").value];
  byId("grey").src = grey;
  if (labels) byId("labels").src = labels;
  byId("labels").hidden = !labels || !byId("overlay").checked;
  byId("position").textContent = byId("slider").ariaValueText = `B-scan ${index} (0 to ${scan.bscans - 1})`;
  fillTable("areas", [["Area (mm²)", (figures) => format(figures.areas_mm2[index], 3)]]);
  for (const line of document.querySelectorAll("#maps .current")) line.setAttribute("transform", `translate(0 ${scan.maps.y[index]})`);
}

function describe() {
  const spacing = scan.spacing.filter(Boolean).map((step) => (1000 * step).toFixed(1)).join(" × ");
  const eye = { OD: "Right eye (OD)", OS: "Left eye (OS)" }[scan.laterality] ?? "Laterality unknown";
  const centre = scan.centre === "fovea" ? "the given fovea" : "the scan, not on a fovea";
  const grid = scan.centre ? ` The grid is centred on ${centre} (A-scan ${scan.centre_ascan}, B-scan ${scan.centre_bscan}).` : "";
  return `${scan.image} → ${scan.mask}\n${scan.shape.join(" × ")} voxels of ${spacing} µm, ${scan.pattern}. ${eye}.${grid}`;
}

function showFigures() {
  const column = (heading, key, digits) => [heading, (figures) => format(figures[key], digits)];
  const volumes = [
    column("Total (nL)", "volume_nl"),
    ...[1, 3, 6].map((diameter) => column(`Central ${diameter} mm (nL)`, `volume_${diameter}mm_nl`)),
    column("Largest height, 1 mm (µm)", "max_height_1mm_um", 0),
  ];
  fillTable("figures", [
    ...(scan.maps ? volumes : []),
    column("Largest area (mm²)", "max_area_mm2", 3),
    ["B-scans", (figures) => `${figures.bscans_with_class} of ${scan.bscans}`],
  ]);
  byId("etdrs").hidden = !(scan.maps && scan.sectors);
  const sectors = {{ sectors | tojson }};
  fillTable("sectors", sectors.map((name) => column(name[0].toUpperCase() + name.slice(1).replace("_", " "), `${name}_nl`)));
}

function showScan() {
  const number = location.hash.match(/^#scan-(\d+)$/)?.[1];
  const wanted = byId(`data-${number}`) ? number : row ? null : 1;
  if (!wanted || row?.id === `row-${wanted}`) return;
  scan = JSON.parse(byId(`data-${wanted}`).textContent);
  row?.removeAttribute("aria-current");
  row = byId(`row-${wanted}`);
  row.setAttribute("aria-current", "true");
  const list = cohort.closest(".scroll");
  if (row.offsetTop < list.scrollTop + row.offsetHeight || row.offsetTop + row.offsetHeight > list.scrollTop + list.clientHeight) {
    list.scrollTop = row.offsetTop - list.clientHeight / 2;
  }
  enableSteps();

  byId("name").textContent = scan.name;
  byId("facts").textContent = describe();
  byId("notes").replaceChildren(...scan.notes.map((note) => element("p", { className: "warning" }, note)));
  showFigures();
  byId("en-face").hidden = !scan.maps;
  byId("top").textContent = scan.maps?.top_um;
  byId("maps").replaceChildren(...(scan.maps ? [
    drawMap("Mean intensity", scan.maps.projection),
    ...scan.classes.map((figures, index) => drawMap(classLabel(figures), scan.maps.thickness[index])),
  ] : []));

  const aspect = scan.shape[0] * scan.spacing[0] / (scan.shape[1] * scan.spacing[1]);
  byId("bscan").style = `aspect-ratio: ${aspect}; max-width: ${70 * aspect}vh`;
  const fullest = scan.pictures[0];
  scan.pictures.sort((a, b) => a.index - b.index);
  byId("slider").max = scan.pictures.length - 1;
  byId("slider").value = scan.pictures.indexOf(fullest);
  byId("thinned").textContent = scan.pictures.length === scan.bscans ? "" :
    `To stay small, this page holds ${scan.pictures.length} of the ${scan.bscans} B-scans. The mask and the figures cover all.`;
  showBscan();
  byId("detail").hidden = false;
}

// Previous and next follow the table as it is sorted and filtered.
function enableSteps() {
  const rows = [...cohort.rows].filter((other) => other === row || !other.hidden);
  for (const [id, step] of [["previous", -1], ["next", 1]]) {
    const target = rows[rows.indexOf(row) + step];
    byId(id).disabled = !target;
    byId(id).onclick = () => target.click();
  }
}

document.querySelectorAll("#cohort th").forEach((heading, column, headings) => {
  const numeric = heading.classList.contains("number");
  heading.onclick = () => {
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.ariaSort = descending ? "descending" : "ascending";
    const text = (line) => line.cells[column].textContent;
    const value = (line) => text(line) === "–" ? -1 : parseFloat(text(line).replace("<0.1", "0.05"));
    const collator = new Intl.Collator(undefined, { numeric: true });
    const compare = numeric ? (a, b) => value(a) - value(b) : (a, b) => collator.compare(text(a), text(b));
    cohort.append(...[...cohort.rows].sort((a, b) => descending ? compare(b, a) : compare(a, b)));
    enableSteps();
  };
});
byId("filter").oninput = ({ target }) => {
  for (const line of cohort.rows) line.hidden = !line.cells[0].textContent.toLowerCase().includes(target.value.toLowerCase());
  enableSteps();
};
cohort.onclick = ({ target }) => { location.hash = target.closest("tr").querySelector("a").hash; };
byId("slider").oninput = byId("overlay").onchange = showBscan;
addEventListener("hashchange", showScan);
// A scan that was asked for while the page was still loading.
addEventListener("DOMContentLoaded", showScan);
showScan();
