// B-scans side by side, at one scale, which zoom and pan together.
"use strict";

const MAX_ZOOM = 24;
const ZOOM_STEP = 1.5;
const ASPECT_LIMITS = [1, 5];

class Viewer {
  constructor(count) {
    this.panes = Array.from({ length: count }, () => new Pane());
    this.zoom = 1;
    this.offset = [0, 0];  // In mm from each pane's home.
    this.node = element("div", { class: "panes" }, this.panes.map((pane) => pane.node));
    for (const pane of this.panes) this.listen(pane);
    const button = (text, title, onclick) => element("button", { title, "aria-label": title, tabindex: -1, onclick }, text);
    this.panes.at(-1).frame.append(element("div", { class: "zoom screen-only" },
      button("+", "Zoom in", () => this.zoomBy(ZOOM_STEP)),
      button("−", "Zoom out", () => this.zoomBy(1 / ZOOM_STEP)),
      button("Fit", "Show the whole B-scan", () => this.fit())));
    onKeys(this.node, this.keys);
    followDisplay(this.node, () => this.draw());
  }

  get keys() {
    const pan = (across, down) => () => this.panBy([across * this.size[0] / 8, down * this.size[1] / 8]);
    return {
      "+": () => this.zoomBy(ZOOM_STEP),
      "=": () => this.zoomBy(ZOOM_STEP),
      "-": () => this.zoomBy(1 / ZOOM_STEP),
      0: () => this.fit(),
      "Shift+ArrowLeft": pan(-1, 0),
      "Shift+ArrowRight": pan(1, 0),
      "Shift+ArrowUp": pan(0, -1),
      "Shift+ArrowDown": pan(0, 1),
    };
  }

  get filled() {
    return this.panes.filter((pane) => pane.picture);
  }

  // One content for each pane; see Pane.show. Zoom and pan stay, so that a cyst can be followed through the B-scans.
  show(contents) {
    contents.forEach((content, index) => this.panes[index].show(content));
    this.draw();
  }

  draw() {
    if (!this.filled.length) return;
    for (const pane of this.filled) pane.drawOverlays();
    const longest = (axis) => Math.max(...this.filled.map(({ window }) => window[axis][1] - window[axis][0]));
    const [width, height] = [longest(0), longest(1) * display.stretch];
    const aspect = clamp(width / height, ...ASPECT_LIMITS);
    const fullWidth = Math.max(width, height * aspect);
    this.fullSize = [fullWidth, fullWidth / aspect / display.stretch];
    this.node.style.setProperty("--aspect", aspect);
    this.look();
  }

  // The field on show, in mm.
  get size() {
    return this.fullSize.map((length) => length / this.zoom);
  }

  // The offset, kept so that no more black shows beside the last pane's window than must. The others line up with it.
  get boundedOffset() {
    const { home, window } = this.filled.at(-1);
    return window.map(([start, end], axis) => {
      const slack = Math.max(0, end - start - this.size[axis]) / 2;
      const middle = (start + end) / 2 - home[axis];
      return clamp(this.offset[axis], middle - slack, middle + slack);
    });
  }

  centreOf(pane) {
    return this.boundedOffset.map((distance, axis) => pane.home[axis] + distance);
  }

  look() {
    for (const pane of this.filled) {
      pane.frame.classList.toggle("zoomed", this.zoom > 1);
      pane.look(this.centreOf(pane), this.size);
    }
  }

  panBy(distance) {
    this.offset = this.boundedOffset.map((place, axis) => place + distance[axis]);
    this.look();
  }

  zoomBy(factor) {
    this.zoom = clamp(this.zoom * factor, 1, MAX_ZOOM);
    this.look();
  }

  // What lies under the pointer stays there.
  zoomAt(pane, event, factor) {
    const { x, y } = placeIn(pane.svg, event);
    const pointer = [x * pane.picture.spacing[0], y * pane.picture.spacing[1]];
    const [centre, before] = [this.centreOf(pane), this.zoom];
    this.zoom = clamp(this.zoom * factor, 1, MAX_ZOOM);
    this.offset = pointer.map((place, axis) => place + (centre[axis] - place) * before / this.zoom - pane.home[axis]);
    this.look();
  }

  fit() {
    this.offset = [0, 0];
    this.zoom = 1;
    this.look();
  }

  listen(pane) {
    // Until a picture is clicked, the wheel scrolls the page over it.
    let clicked = false;
    let dragged = null;
    setAttributes(pane.svg, {
      onpointerdown: (event) => {
        clicked = true;
        dragged = event;
        pane.svg.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => {
        if (!dragged || this.zoom === 1) return;
        const mmPerPixel = this.size[0] / pane.frame.clientWidth;
        const [across, down] = [dragged.clientX - event.clientX, dragged.clientY - event.clientY];
        this.panBy([across * mmPerPixel, down * mmPerPixel / display.stretch]);
        dragged = event;
      },
      onlostpointercapture: () => { dragged = null; },
      onpointerleave: () => { clicked = false; },
      ondblclick: (event) => this.zoomAt(pane, event, 2),
      onwheel: (event) => {
        if (!clicked && !event.ctrlKey) return;
        event.preventDefault();
        this.zoomAt(pane, event, 2 ** clamp(-event.deltaY / 200, -0.5, 0.5));
      },
    });
  }
}
