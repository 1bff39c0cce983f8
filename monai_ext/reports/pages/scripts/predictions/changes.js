// The eyes of a study: their figures, their changes, and the list of them.
"use strict";

const { eyes, repeatability } = JSON.parse(byId("eye-data").textContent);
const scanAt = (step) => scansByImage.get(step.image);
const eyeName = (eye) => `${eye.subject} ${eye.laterality}`;
const eyeKey = (eye) => addressPart(eyeName(eye));
const eyeLink = (eye, text = eyeName(eye)) => element("a", { class: "name", href: `#eye/${eyeKey(eye)}` }, text);
const eyeOf = (scan) => eyes.find((eye) => eye.steps.some((step) => step.image === scan.image));

// What is followed over visits. Each gives a step's `value`, and its change since the `first` and the `previous` visit.
const CST_QUANTITY = {
  title: "Central subfield",
  unit: "µm",
  digits: 0,
  colour: [60, 72, 88],
  value: (step) => scanAt(step).cst_um,
  first: (step) => ({ amount: step.cst_change_um, within: step.cst_change_within_repeatability }),
  previous: (step) => ({ amount: step.cst_change_previous_um, within: step.cst_change_previous_within_repeatability }),
};

function quantitiesOf(steps) {
  const volumes = classesOf(steps.map(scanAt)).map(({ class: name, colour }) => ({
    title: name,
    unit: "nL",
    digits: 1,
    colour,
    value: (step) => figuresOf(scanAt(step), name)?.volume_nl,
    first: (step) => ({ amount: figuresOf(step, name)?.change_nl, within: figuresOf(step, name)?.change_within_repeatability }),
    previous: (step) => ({ amount: figuresOf(step, name)?.change_previous_nl, within: figuresOf(step, name)?.change_previous_within_repeatability }),
  }));
  return [CST_QUANTITY, ...volumes];
}

function signed(amount, digits) {
  const size = Math.abs(amount).toFixed(digits);
  return Number(size) ? `${amount > 0 ? "+" : "−"}${size}` : "0";
}

// A change within the repeatability is in brackets.
function changeText({ amount, within }, digits) {
  if (amount == null) return element("span", { class: "nothing" }, DASH);
  if (within === "yes") return element("span", { class: "nothing", title: "Within the repeatability" }, `(${signed(amount, digits)})`);
  return element("b", {}, signed(amount, digits));
}

function changeKey() {
  const { cst_um: thickness, volume_nl: volume, volume_share: share } = repeatability;
  return `Changes in volume are over the area that both scans cover. One in brackets is within the repeatability, so scanning again
    could give it by itself: ${thickness} µm, and ${volume} nL or ${Math.round(100 * share)}% of the volume if that is more.`;
}

// The cells of the table of visits, such as the arm, that are the same at all visits of an eye.
function constantCells(eye) {
  const [first, ...others] = eye.steps.map((step) => scanAt(step).visit_cells);
  const isConstant = ([key, value]) => value && others.every((cells) => cells[key] === value);
  return new Map(Object.entries(first).filter(isConstant).filter(([key]) => !["subject", "laterality", "date", "visit"].includes(key)));
}

function eyeColumns() {
  const last = (eye) => eye.steps.at(-1);
  const sinceFirst = (quantity, eye) => (last(eye).number ? quantity.first(last(eye)) : {});
  const toReview = (eye) => eye.steps.filter((step) => scanAt(step).status === "review").length;
  const remarks = (eye) => [
    toReview(eye) && `${toReview(eye)} to review`,
    eye.missed.length && `${eye.missed.length} without a result`,
    eye.steps.some((step) => step.notes.length) && "see its notes",
  ].filter(Boolean).join(", ");
  const followed = eyes.some((eye) => eye.steps.length > 1) ? eyes.filter((eye) => eye.steps.length > 1) : eyes;
  const shared = [...new Set(followed.flatMap((eye) => [...constantCells(eye).keys()]))].slice(0, 2);
  return [
    { title: "Eye", value: eyeName, cell: (eye) => eyeLink(eye) },
    ...shared.map((key) => ({ title: key, value: (eye) => constantCells(eye).get(key) })),
    { title: "Visits", digits: 0, value: (eye) => new Set(eye.steps.map((step) => step.number)).size },
    { title: "Last", value: (eye) => last(eye).label },
    ...quantitiesOf(eyes.flatMap((eye) => eye.steps)).map((quantity) => ({
      ...quantity,
      value: (eye) => sinceFirst(quantity, eye).amount,
      cell: (eye) => changeText(sinceFirst(quantity, eye), quantity.digits),
    })),
    { title: "Remarks", value: (eye) => remarks(eye) || null, cell: (eye) => element("span", { class: "muted" }, remarks(eye)) },
  ];
}

const eyeList = new List(byId("eye-list"), eyes);
eyeList.setColumns(eyeColumns());
byId("eye-key").textContent = changeKey();
