// One B-scan with its mask, surfaces and scale bar. Its SVG is in voxels; what part of it shows is the viewer's choice.
"use strict";

const SCALE_BARS_UM = [1000, 500, 200, 100, 50, 20, 10, 5];
const HATCH_PIXELS = 9;
const FOVEA_GAP_MM = 0.03;
let paneCount = 0;

class Pane {
  constructor() {
    this.hatchId = `hatch-${paneCount++}`;
    this.hatch = shape("pattern", { id: this.hatchId, width: 1, height: 1, patternUnits: "userSpaceOnUse" },
      shape("rect", { width: 0.14, height: 1, fill: "#fff", opacity: 0.5 }));
    this.grey = shape("image", { preserveAspectRatio: "none" });
    this.drawing = shape("g");
    this.svg = shape("svg", { preserveAspectRatio: "none", role: "img" }, this.hatch, this.grey, this.drawing);
    this.scale = element("div", { class: "scale" });
    this.frame = element("div", { class: "frame", tabindex: 0 }, this.svg, this.scale);
    this.caption = element("figcaption");
    this.node = element("figure", {}, this.frame, this.caption);
    addTip(this.svg, (event) => this.describe(placeIn(this.svg, event)));
  }

  // `picture` is from viewer.py, or null where there is no such B-scan. `anchor` is the A-scan to line up with other panes,
  // and `isFovea` marks it as the fovea.
  show({ picture, classes, caption = "", anchor = null, isFovea = false }) {
    Object.assign(this, { picture, classes, anchor, isFovea });
    this.caption.textContent = caption;
    setAttributes(this.svg, { "aria-label": caption || "B-scan", visibility: picture ? null : "hidden" });
    this.scale.hidden = !picture;
    if (!picture) return;
    const [width, height] = picture.size;
    setAttributes(this.grey, { href: picture.grey, width, height });
    this.labels = picture.mask && expandRuns(picture.mask, width * height);
    this.outlines = this.labels ? outlines(this.labels, width) : new Map();
    this.measured = picture.measured && expandRuns(picture.measured, width);
    this.surfaces = Object.entries(picture.surfaces ?? {}).map(([key, text]) => ({ ...SURFACES[key], depths: unpack(text, Float32Array) }));
    this.home = this.findHome();
  }

  // The window's extent in mm, as [start, end] across and in depth.
  get window() {
    return this.picture.window.map((ends, axis) => ends.map((end) => end * this.picture.spacing[axis]));
  }

  // The place in mm that zooming heads for: the anchor or the middle, at the depth of the retina.
  findHome() {
    const [across, down] = this.window.map(([start, end]) => (start + end) / 2);
    const depths = this.surfaces.flatMap((surface) => [...surface.depths]).filter(Number.isFinite);
    const [lateral, axial] = this.picture.spacing;
    return [
      this.anchor == null ? across : (this.anchor + 0.5) * lateral,
      depths.length ? axial * depths.reduce((sum, depth) => sum + depth) / depths.length : down,
    ];
  }

  drawOverlays() {
    const hatched = (d) => shape("path", { class: "hatching", d, fill: `url(#${this.hatchId})` });
    const lesions = this.classes.map(({ class: name, colour }, index) => {
      const d = this.outlines.get(index + 1);
      if (!d || !display.mask || display.hiddenClasses.has(name)) return null;
      return shape("path", { class: "lesion", d, stroke: rgb(colour), fill: rgb(colour), "fill-opacity": display.opacity });
    });
    fill(this.drawing,
      display.mask && this.measured && hatched(gapsPath(this.measured, this.picture.size[1])),
      display.mask && this.outlines.has(UNGRADED) && hatched(this.outlines.get(UNGRADED)),
      display.mask && display.surfaces && this.surfaces.map(({ depths, colour }) =>
        shape("path", { class: "surface", d: surfacePath(depths), stroke: rgb(colour) })),
      display.mask && display.surfaces && this.isFovea && this.foveaMark(),
      lesions);
  }

  // A dotted line from the top to just above the retina.
  foveaMark() {
    const ilm = this.surfaces[0]?.depths[Math.round(this.anchor)] || this.picture.size[1] / 4;
    return shape("path", { class: "fovea", d: `M${this.anchor + 0.5} 0V${ilm - FOVEA_GAP_MM / this.picture.spacing[1]}` });
  }

  // Shows the field of `size` around `centre`, both in mm.
  look(centre, size) {
    const [width, height] = size.map((length, axis) => length / this.picture.spacing[axis]);
    const [x, y] = centre.map((place, axis) => place / this.picture.spacing[axis]);
    this.svg.setAttribute("viewBox", `${x - width / 2} ${y - height / 2} ${width} ${height}`);

    const step = HATCH_PIXELS / (this.frame.clientWidth || 600);
    const aspect = size[0] / (size[1] * display.stretch);
    this.hatch.setAttribute("patternTransform", `scale(${step * width} ${step * height * aspect}) rotate(45)`);

    const bar = SCALE_BARS_UM.find((um) => um / 1000 <= Math.min(size[0], size[1]) / 5) ?? SCALE_BARS_UM.at(-1);
    this.scale.style.width = `${bar / 10 / size[0]}%`;
    this.scale.style.height = `${bar / 10 / size[1]}%`;
    fill(this.scale, element("span", {}, `${bar} µm`));
  }

  describe({ x, y }) {
    const [width, height] = this.picture.size;
    const [ascan, row] = [Math.floor(x), Math.floor(y)];
    if (ascan < 0 || ascan >= width || row < 0 || row >= height) return [];
    const value = this.labels?.[row * width + ascan];
    const reach = 4 / this.svg.getScreenCTM().d;
    const surface = this.surfaces.find(({ depths }) => Math.abs(depths[ascan] - y) < reach);
    const [ilm, bruch] = this.surfaces.map(({ depths }) => depths[ascan] * this.picture.spacing[1] * 1000);
    const unmeasured = this.measured && !this.measured[ascan];
    return [
      value === UNGRADED ? "Not graded" : this.classes[value - 1]?.class ?? surface?.name,
      unmeasured ? "Not measured" : Number.isFinite(bruch - ilm) && `Retina ${(bruch - ilm).toFixed(0)} µm`,
      `A-scan ${ascan}`,
    ];
  }
}
