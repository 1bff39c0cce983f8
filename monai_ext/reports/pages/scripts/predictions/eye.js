// The view of one eye: plots and a table of its visits, and any visit beside the first.
"use strict";

function eyePlots(eye) {
  const dated = eye.steps.every((step) => step.days != null);
  const plots = quantitiesOf(eye.steps).filter((quantity) => eye.steps.some(quantity.value)).map((quantity) => {
    const points = eye.steps.map((step) => ({
      time: dated ? step.days : step.number,
      label: step.label,
      value: quantity.value(step),
      hollow: quantity.first(step).within === "yes",
    }));
    const start = points.find(({ value }) => value != null).value;
    const span = quantity === CST_QUANTITY ? [start - 3 * repeatability.cst_um, start + 3 * repeatability.cst_um] : [0, 3 * repeatability.volume_nl];
    return plot(`${quantity.title}, ${quantity.unit}`, quantity.colour, points, span);
  });
  return element("div", { class: "plots" }, plots);
}

function visitTable(eye) {
  const date = (step) => scanAt(step).visit_cells.date;
  const visit = (step) => [
    scanLink(scanAt(step), null, step.label), " ", badges(scanAt(step)),
    element("small", { class: "muted" }, [date(step) !== step.label && date(step), step.days && `day\u00a0${step.days}`].filter(Boolean).join(", ")),
  ];
  const figures = (quantity) => (step) => [
    format(quantity.value(step), quantity.digits),
    step.number > 0 && element("small", {}, changeText(quantity.first(step), quantity.digits), " · ", changeText(quantity.previous(step), quantity.digits)),
  ];
  return table([
    { title: "Visit", cell: visit },
    ...quantitiesOf(eye.steps).map((quantity) => ({ ...quantity, cell: figures(quantity) })),
    { title: "Area compared", unit: "mm²", digits: 1, value: (step) => (step.number ? step.shared_area_mm2 : null) },
  ], eye.steps);
}

function changeMaps(scan, change, choose) {
  const layers = [
    ["Retinal thickness", change.thickness],
    ...scan.classes.map((figures, index) => [[classLabel(figures), " height"], change.heights[index]]),
  ].filter(([, text]) => text).map(([caption, text]) => ({ caption, values: unpackMap(text) }));
  const ramp = changeRamp(largestIn(layers.map(({ values }) => values)));
  return layers.map((layer, index) => new EnFaceMap({
    ...layer, scan, choose, grid: change, light: true, smooth: index === 0, key: ramp.key(),
    colour: (value) => ramp.colour(value),
    describe: (value) => `${signed(value, 0)} µm`,
  }));
}

// A visit beside the first: its nodes, stepper and keys, and the way from the B-scan on show to the first visit's and back.
async function compareVisit(step, change) {
  const [later, first] = [scanAt(step), scansByImage.get(step.first_image)];
  const [laterPictures, firstPictures] = await Promise.all([later, first].map((scan) => loadPictures(scan.pictures)));
  if (!laterPictures || !firstPictures) return { nodes: missingPictures() };

  const viewer = new Viewer(2);
  const maps = changeMaps(later, change, (bscan) => stepper.goTo(bscan));
  const pane = (scan, picture) => paneContent(scan, picture,
    `${visitLabel(scan)}: ${picture ? `${scan.name}, B-scan ${picture.index}` : "not scanned here"}`);
  const facing = (picture) => firstPictures.bscans.find(({ index }) => index === change.first_bscans[picture.index]);
  const stepper = new Stepper(later, laterPictures.bscans, (picture) => {
    viewer.show([pane(first, facing(picture)), pane(later, picture)]);
    for (const map of maps) map.mark(picture.index);
  }, (picture) => lesionArea(picture) + lesionArea(facing(picture)));
  const nodes = [
    toolbar(classesOf([first, later]), overlaysIn([...firstPictures.bscans, ...laterPictures.bscans])),
    viewer.node,
    stepper.node,
    keyHelp(["N P", "next and previous eye"], [", .", "visits"], ["Esc", "list"], ...STEPPER_HELP),
    element("h3", {}, `Change from the first visit to ${step.label}`),
    element("div", { class: "maps" }, maps.map(({ node }) => node)),
    element("p", { class: "muted" }, "Blue is less and red is more. What is hatched was not measured in both scans."),
  ];
  const facingBscan = (wanted) => {
    const distances = change.first_bscans.map((bscan) => Math.abs((bscan ?? Infinity) - wanted));
    return distances.indexOf(Math.min(...distances));
  };
  const firstBscan = () => change.first_bscans[stepper.current];
  return { nodes, stepper, firstBscan, facingBscan, keys: { ...viewer.keys, ...stepper.keys } };
}

// Buttons for the visits that can be compared with the first, and the comparison. It opens on the last.
function comparisons(eye, changes) {
  const steps = eye.steps.filter((_, index) => changes[index]);
  const place = element("div");
  let current = null;
  let shown = {};

  async function choose(step) {
    if (!step) return;
    current = step;
    const loaded = await compareVisit(step, changes[eye.steps.indexOf(step)]);
    if (step !== current || !place.isConnected || byId("eye").hidden) return;
    // The first visit's B-scan stays as the later visits change.
    const kept = shown.firstBscan?.();
    shown = loaded;
    fill(place, shown.nodes);
    shown.stepper?.goTo(kept == null ? shown.stepper.fullest : shown.facingBscan(kept));
    Object.assign(viewKeys, shown.keys);
    buttons.forEach((button, index) => { button.ariaPressed = steps[index] === step; });
  }

  const buttons = steps.map((step) => element("button", { onclick: () => choose(step) }, step.label));
  const move = (count) => () => choose(steps[steps.indexOf(current) + count]);
  return {
    nodes: steps.length > 0 && [element("div", { id: "compared", class: "bar screen-only" }, element("h3", {}, "The first visit beside"), buttons), place],
    keys: { ",": move(-1), ".": move(1) },
    start: () => choose(steps.at(-1)),
  };
}

async function eyeView(eye) {
  const changes = await loadPictures(eye.pictures);
  const { nodes, keys, start } = changes ? comparisons(eye, changes) : { nodes: missingPictures() };
  const notes = eye.steps.filter((step) => step.notes.length).map((step) => [step.label, step.notes.join(" ")]);
  if (eye.missed.length) notes.push([eye.missed.join(", "), "No result."]);
  return {
    title: eyeName(eye),
    labels: [...constantCells(eye)].map(([key, value]) => element("span", { class: "muted name" }, `${key}: ${value}`)),
    models: eye.steps.map((step) => scanAt(step).model),
    keys,
    start,
    nodes: [
      notes.length > 0 && element("div", { class: "warning" }, notes.map(([label, text]) => element("div", {}, element("b", {}, `${label}: `), text))),
      eyePlots(eye),
      element("div", { id: "visits", class: "scroll" }, visitTable(eye)),
      element("p", { class: "muted" }, "Under each figure: its change since the first visit · since the previous one. ", changeKey(),
        " In the plots, such a change since the first visit has a hollow point."),
      nodes,
    ],
  };
}
