// The list of everything that was found, and that of the B-scans to label.
"use strict";

const STATUSES = ["failed", "review", "skipped", "ok"];
const SECTORS = ["inner", "outer"].flatMap((ring) => ["superior", "nasal", "inferior", "temporal"].map((side) => `${ring}_${side}`));

const scanColumn = (title, unit, key, digits) => ({ title, unit, digits, value: (scan) => scan[key] });
const percentColumn = (title, key) => ({ title, unit: "%", digits: 0, value: (scan) => (scan[key] == null ? null : 100 * scan[key]) });

function classColumns(key, unit, digits) {
  return classesOf(scans).map(({ class: name }) => ({ title: name, unit, digits, value: (scan) => figuresOf(scan, name)?.[key] }));
}

// A scan that is no raster has no volume, and shows its largest area instead.
function amountColumns() {
  const areas = classColumns("max_area_mm2", "mm²", 3);
  if (!scans.some(isRaster)) return [scanColumn("All fluid", "mm²", "fluid_max_area_mm2", 3), ...areas];
  return classColumns("volume_nl", "nL", 1).map((column, index) => ({
    ...column,
    fallback: (scan) => (isRaster(scan) ? null : areas[index].value(scan)),
    cell: (scan) => {
      const [value, text] = isRaster(scan)
        ? [column.value(scan), format(column.value(scan))]
        : [areas[index].value(scan), withUnit(areas[index].value(scan), 3, "mm²")];
      return element("span", { class: value ? null : "nothing" }, text);
    },
  }));
}

const CST_COLUMN = scanColumn("Central subfield", "µm", "cst_um", 0);
const visitColumns = () => [...new Set(scans.flatMap((scan) => Object.keys(scan.visit_cells)))]
  .map((key) => ({ title: key, value: (scan) => scan.visit_cells[key] }));

const COLUMN_SETS = {
  Overview: [
    { title: "Eye", value: (scan) => [scan.visit_cells.subject, scan.laterality].filter(Boolean).join(" ") || null },
    { title: "Visit", value: visitLabel },
    scanColumn("Wet", null, "wet"),
    CST_COLUMN,
    scanColumn("All fluid", "nL", "fluid_nl", 1),
    scanColumn("Fluid in 1\u00a0mm", "nL", "fluid_1mm_nl", 1),
    ...amountColumns(),
  ],
  "Central 1 mm": [CST_COLUMN, scanColumn("All fluid", "nL", "fluid_1mm_nl", 1), ...classColumns("volume_1mm_nl", "nL", 1)],
  Thickness: [
    CST_COLUMN,
    ...SECTORS.map((sector) => {
      const [ring, side] = sector.split("_");
      return scanColumn(`${capitalised(ring)} ${side[0].toUpperCase()}`, "µm", `thickness_${sector}_um`, 0);
    }),
    scanColumn("Macula", "mm³", "macular_volume_mm3", 2),
  ],
  Quality: [
    scanColumn("Signal", null, "signal", 1),
    percentColumn("Not measured", "unmeasured_share"),
    percentColumn("Fluid at the edge", "edge_fluid_share"),
    scanColumn("Doubt", null, "doubt", 2),
    scanColumn("Unlike training", null, "novelty", 2),
    percentColumn("6 mm circle covered", "coverage_6mm"),
  ],
  Visits: visitColumns(),
};

const LEADING_COLUMNS = [
  { title: "Scan", value: (scan) => scan.name, cell: (scan) => scanLink(scan) },
  {
    title: "Status",
    value: (scan) => `${STATUSES.indexOf(scan.status)} ${scan.reasons}`,
    cell: (scan) => [badges(scan), element("span", { class: "muted" }, scan.reasons.join(", "))],
  },
];

// What has no figures says why in their place.
function scanRow(columns, scan) {
  if (scan.classes) return tableRow(columns, scan);
  return element("tr", {},
    element("td", { class: "name", title: scan.image }, scan.name),
    element("td", { colspan: columns.length - 1 }, element("div", { class: "message" },
      badges(scan), element("span", { class: "name muted" }, scan.findings.map(({ text }) => text).join(" ")))));
}

const scanList = new List(byId("scan-list"), scans, scanRow);

function setUpScanList() {
  const wanted = { status: null, reason: "", text: "" };
  const tags = (scan) => (scan.corrected ? [...scan.reasons, "corrected"] : scan.reasons);
  const searched = (scan) => [scan.name, ...Object.values(scan.visit_cells)].join(" ").toLowerCase();
  const count = (test) => scans.filter(test).length;

  function want(changes) {
    const { status, reason, text } = Object.assign(wanted, changes);
    scanList.filter((scan) => (!status || scan.status === status) && (!reason || tags(scan).includes(reason))
      && text.toLowerCase().split(" ").every((word) => searched(scan).includes(word)));
    for (const button of buttons) button.ariaPressed = button.value === (status ?? "");
    const filters = [status, reason, text && `“${text}”`].filter(Boolean);
    const totals = present.map((name) => `${count((scan) => scan.status === name)} ${name}`);
    byId("selection").classList.toggle("unfiltered", !filters.length);
    byId("selection").textContent = filters.length
      ? `${scanList.shown.length} of ${scans.length}, filtered by: ${filters.join(", ")}.`
      : `${scans.length} found: ${totals.join(", ")}.`;
  }

  const present = STATUSES.filter((status) => count((scan) => scan.status === status));
  const buttons = [null, ...present].map((status) => element("button", { value: status ?? "", onclick: () => want({ status }) },
    `${status ?? "all"} ${count((scan) => !status || scan.status === status)}`));
  const reasons = [...new Set(scans.flatMap(tags))].sort(collator.compare);

  // A column that is empty for every scan is left out, and so is a set of such columns.
  const filled = (columns) => columns.filter((column) => scans.some((scan) => (column.value(scan) ?? column.fallback?.(scan)) != null));
  const showColumns = (name) => scanList.setColumns([...LEADING_COLUMNS, ...filled(COLUMN_SETS[name])]);
  const sets = Object.keys(COLUMN_SETS).filter((name) => filled(COLUMN_SETS[name]).length);

  fill(byId("filters"),
    buttons,
    reasons.length > 0 && element("select", { id: "reason", "aria-label": "Reason", onchange: ({ target }) => want({ reason: target.value }) },
      element("option", { value: "" }, "Any reason"),
      reasons.map((reason) => element("option", { value: reason }, `${reason} (${count((scan) => tags(scan).includes(reason))})`))),
    element("input", { id: "search", type: "search", placeholder: "Search", "aria-label": "Search", oninput: ({ target }) => want({ text: target.value }) }),
    sets.length > 1 && element("select", { id: "columns", "aria-label": "Columns", onchange: ({ target }) => showColumns(target.value) },
      sets.map((name) => element("option", {}, name))));
  showColumns("Overview");
  want({});
}

const labelList = new List(byId("label-list"), JSON.parse(byId("label-data").textContent));
labelList.setColumns([
  { title: "Scan", value: (item) => item.name, cell: (item) => scanLink(scansByImage.get(item.image), item.bscan) },
  { title: "B-scan", digits: 0, value: (item) => item.bscan, cell: (item) => item.bscan },
  { title: "Area in doubt", unit: "mm²", digits: 3, value: (item) => item.doubtful_mm2 },
  { title: "Doubt", unit: "0 to 1", digits: 2, value: (item) => item.doubt },
]);
