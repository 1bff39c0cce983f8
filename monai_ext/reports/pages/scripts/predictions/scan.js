// The view of one scan: its figures, B-scans and maps.
"use strict";

const EYES = { OD: "Right (OD)", OS: "Left (OS)" };
const CENTRES = { found: "the fovea, as found", fovea: "the fovea, as given", scan: "the centre of the scan, not on a fovea" };
const CLASS_COLUMN = { title: "Class", cell: (figures) => (figures.colour ? classLabel(figures) : figures.class) };

function tiles(scan) {
  const tile = (title, text) => element("div", {}, element("dt", {}, title), element("dd", {}, text));
  return element("dl", { class: "tiles" },
    tile("Eye", EYES[scan.laterality] ?? "unknown"),
    "wet" in scan && tile("Wet", scan.wet ?? DASH),
    isRaster(scan) && "cst_um" in scan && [
      tile("Central subfield", withUnit(scan.cst_um, 0, "µm")),
      tile("Macular volume", withUnit(scan.macular_volume_mm3, 2, "mm³")),
      tile("All fluid", withUnit(scan.fluid_nl, 1, "nL")),
      tile("Fluid in the central 1 mm", withUnit(scan.fluid_1mm_nl, 1, "nL")),
    ],
    !isRaster(scan) && "fluid_max_area_mm2" in scan && tile("Largest fluid area", withUnit(scan.fluid_max_area_mm2, 3, "mm²")));
}

function lesionTable(scan) {
  const column = (title, unit, key, digits) => ({ title, unit, digits, value: (figures) => figures[key] });
  const volumes = [
    column("Whole scan", "nL", "volume_nl", 1),
    ...[1, 3, 6].map((diameter) => column(`Central ${diameter}\u00a0mm`, "nL", `volume_${diameter}mm_nl`, 1)),
    column("Highest in 1\u00a0mm", "µm", "max_height_1mm_um", 0),
  ];
  return table([
    CLASS_COLUMN,
    ...(isRaster(scan) ? volumes : []),
    column("Largest area", "mm²", "max_area_mm2", 3),
    column("B-scans with it", `of ${scan.bscans}`, "bscans_with_class", 0),
  ], scan.classes);
}

// The grid's fields, under their sectors' names where those are known, and else by their places on the map.
function sectorTable(scan) {
  const places = upwards(scan) < 0 ? ["right", "bottom", "left", "top"] : ["right", "top", "left", "bottom"];
  const names = FIELD_CENTRES.map((_, field) => scan.sectors?.[field]
    ?? (field ? `${field <= 4 ? "inner" : "outer"}_${places[(field - 1) % 4]}` : "central"));
  const order = ["central", ...["inner", "outer"].flatMap((ring) =>
    ["superior", "top", "nasal", "right", "inferior", "bottom", "temporal", "left"].map((side) => `${ring}_${side}`))];
  const rows = [
    { label: "Retina, µm", digits: 0, fields: scan.field_thickness_um },
    ...scan.classes.map((figures) => ({
      label: [classLabel(figures), ", nL"], digits: 1, fields: figures.field_nl ?? names.map((name) => figures[`${name}_nl`]),
    })),
  ].filter(({ fields }) => fields?.some((value) => value != null));
  const columns = order.filter((name) => names.includes(name)).map((name) => ({
    title: capitalised(name.split("_")[0]),
    unit: name.split("_")[1],
    digits: 0,
    cell: ({ fields, digits }) => {
      const value = fields[names.indexOf(name)];
      return element("span", { class: value ? null : "nothing" }, format(value, digits));
    },
  }));
  return rows.length > 0 && table([{ title: "", cell: ({ label }) => label }, ...columns], rows);
}

function missingForSectors(scan) {
  if (scan.sectors?.every(Boolean)) return null;
  const missing = [
    !scan.laterality && "the eye (OD or OS)",
    !scan.first_bscan && "the side on which B-scan 0 lies (superior or inferior)",
  ].filter(Boolean);
  return element("p", { id: "unnamed", class: "muted" }, "Sectors without a name go by their place on the map. ",
    !scan.turned && `To name them, state ${missing.join(" and ")} with --laterality or in the table of visits.`);
}

function scanFacts(scan) {
  const spacing = scan.spacing.filter(Boolean).map((step) => (1000 * step).toFixed(1)).join(" × ");
  const facts = {
    Visit: Object.entries(scan.visit_cells).filter(([, value]) => value).map(([key, value]) => `${key} ${value}`).join(", "),
    File: scan.image,
    Scan: [scan.device, scan.pattern, `${scan.shape.join(" × ")} voxels of ${spacing} µm`].filter(Boolean).join(", "),
    Grid: isRaster(scan) && `On ${CENTRES[scan.centre]}: A-scan ${scan.centre_ascan.toFixed(0)}, B-scan ${scan.centre_bscan.toFixed(1)}`,
    "Wet from": scan.wet_from != null && `${scan.wet_from} ${isRaster(scan) ? "nL of fluid" : "mm² of fluid in a B-scan"}`,
    Quality: COLUMN_SETS.Quality.filter((column) => column.value(scan) != null)
      .map((column) => `${column.title} ${format(column.value(scan), column.digits)}${column.unit ?? ""}`).join(" · "),
    Mask: scan.corrected ? `${scan.mask}, as you corrected it. The lesions are measured from it.` : scan.mask,
  };
  return element("dl", { class: "facts" },
    Object.entries(facts).filter(([, text]) => text).map(([title, text]) => [element("dt", {}, title), element("dd", {}, text)]));
}

// The thickness map for the side of the B-scan, or else the mean intensity; and the other maps.
function scanMaps(scan, grid, choose) {
  const map = (options) => new EnFaceMap({ scan, grid, choose, ...options });
  const describe = (value) => `${value} µm`;
  const intensity = map({ caption: "Intensity", values: unpackMap(grid.intensity), colour: (value) => GREY_RAMP.colour(value), smooth: true });
  const thickness = grid.thickness && map({
    caption: "Retinal thickness, µm", values: unpackMap(grid.thickness), colour: (value) => THICKNESS_RAMP.colour(value),
    numbers: scan.field_thickness_um, smooth: true, describe, key: THICKNESS_RAMP.key(),
  });

  const nothing = grid.unmeasured ? unpackMap(grid.unmeasured) : new Float32Array(grid.y.length);
  const heights = grid.heights.map((text) => (text ? unpackMap(text) : nothing));
  const ramp = heightRamp(largestIn(heights));
  const lesions = scan.classes.map((figures, index) => map({
    caption: [classLabel(figures), grid.heights[index] ? " height" : ": none seen"],
    values: heights[index], colour: (value) => (value ? ramp.colour(value) : EMPTY_COLOUR), describe,
    key: grid.heights[index] && ramp.key(),
  }));
  return [thickness, intensity, ...lesions].filter(Boolean);
}

// Returns the parts of the view that need the pictures, and their keys.
function scanPictures(scan, pictures, bscan) {
  const viewer = new Viewer(1);
  const areas = element("div", { id: "areas" });
  const maps = pictures.maps ? scanMaps(scan, pictures.maps, (index) => stepper.goTo(index)) : [];
  const stepper = new Stepper(scan, pictures.bscans, (picture) => {
    viewer.show([paneContent(scan, picture)]);
    for (const map of maps) map.mark(picture.index);
    const area = { title: "Area, mm²", digits: 3, value: (figures) => picture.areas[scan.classes.indexOf(figures)] };
    fill(areas, table([{ ...CLASS_COLUMN, title: "This B-scan" }, area], scan.classes));
  });
  const nodes = [
    toolbar(scan.classes, overlaysIn(pictures.bscans)),
    element("div", { class: "reading" },
      element("div", {}, viewer.node, stepper.node, keyHelp(["N P", "next and previous scan"], ["Esc", "list"], ...STEPPER_HELP)),
      element("aside", {}, maps[0]?.node, areas)),
    pictures.bscans.length < scan.bscans && element("p", { class: "muted" },
      `An earlier release kept ${pictures.bscans.length} of the ${scan.bscans} B-scans. The mask and the figures cover all.`),
    element("div", { class: "maps" }, maps.slice(1).map(({ node }) => node)),
  ];
  return { nodes, keys: { ...viewer.keys, ...stepper.keys }, start: () => stepper.goTo(bscan ?? stepper.fullest) };
}

async function scanView(scan, bscan) {
  const pictures = await loadPictures(scan.pictures);
  const { nodes, keys, start } = pictures ? scanPictures(scan, pictures, bscan) : { nodes: missingPictures() };
  const eye = eyeOf(scan);
  const sectors = isRaster(scan) && sectorTable(scan);
  return {
    title: scan.name,
    labels: [badges(scan), eye && element("span", { class: "screen-only" }, eyeLink(eye, `All visits of ${eyeName(eye)}`))],
    models: [scan.model],
    keys,
    start,
    nodes: [
      scan.findings.map(({ reason, text }) => element("p", { class: "warning" }, element("b", {}, `${capitalised(reason)}. `), text)),
      tiles(scan),
      nodes,
      element("h3", {}, "Lesions"),
      element("div", { id: "lesions", class: "scroll" }, lesionTable(scan)),
      sectors && [element("h3", {}, "ETDRS sectors"), element("div", { id: "sectors", class: "scroll" }, sectors), missingForSectors(scan)],
      scan.notes.length > 0 && element("ul", { id: "notes", class: "notes muted" }, scan.notes.map((note) => element("li", {}, note))),
      scanFacts(scan),
    ],
  };
}
