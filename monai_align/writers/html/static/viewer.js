// The images of one study side by side: zoom, pan, window and level, boxes and heat maps.
// An image is {values, width, height, levels, window: [low, high], name}, with grey values from 0 to levels - 1.

// Call an action when its key is pressed, unless the reader is typing or a dialog is open.
function onKeys(actions) {
  addEventListener("keydown", event => {
    const typing = event.target.matches?.("textarea, select, input:not([type=range], [type=file])");
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    if (typing || modified || document.querySelector("dialog[open]") || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

// An image from a picture that the page holds.
async function filmOfPicture({url, window, name}) {
  const image = make("img", {src: url});
  await image.decode();
  const {naturalWidth: width, naturalHeight: height} = image;
  const context = make("canvas", {width, height}).getContext("2d", {willReadFrequently: true});
  context.drawImage(image, 0, 0);
  const colours = context.getImageData(0, 0, width, height).data;
  const values = new Uint8Array(width * height);
  for (let i = 0; i < values.length; i++) values[i] = colours[4 * i];
  return {values, width, height, levels: 256, window, name};
}

class FilmView {
  constructor(film, parent) {
    this.film = film;
    this.canvas = make("canvas", {width: film.width, height: film.height});
    this.heat = make("img", {className: "heat", alt: "", hidden: true});
    this.regions = make("div");
    const frame = make("div", {className: "film"}, this.canvas, this.heat, this.regions);
    frame.style.setProperty("--shape", film.width / film.height);
    const sheet = make("div", {className: "sheet"}, frame);
    this.stage = make("div", {className: "stage", tabIndex: 0, role: "img", ariaLabel: `${film.name}. Arrow keys pan.`}, sheet);
    this.alone = make("button", {className: "alone", type: "button"}, "Enlarge");
    this.element = make("div", {className: "view"}, this.stage, make("span", {className: "name"}, film.name), this.alone);
    parent.append(this.element);

    this.zoom = Panzoom(sheet, {canvas: true, noBind: true, minScale: 1, maxScale: 32, contain: "outside", touchAction: "pan-y", cursor: "grab"});
    sheet.addEventListener("panzoomchange", ({detail: {scale}}) => {
      sheet.style.setProperty("--zoom", scale);
      this.zoom.setOptions({touchAction: scale > 1.01 ? "none" : "pan-y"});  // a finger scrolls the page past a whole image
      this.stackLabels();
    });
    new ResizeObserver(() => this.stackLabels()).observe(frame);
    this.stage.onwheel = event => this.zoom.zoomWithWheel(event);
    this.stage.onkeydown = event => this.panByKey(event);
  }

  panByKey(event) {
    const direction = {ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1]}[event.key];
    if (!direction || event.altKey) return;
    event.preventDefault();
    const step = 60 / this.zoom.getScale();
    this.zoom.pan(direction[0] * step, direction[1] * step, {relative: true, animate: false});
  }

  // "stretch" multiplies the image's own window, and "shift" moves its level by fractions of that window.
  paint(stretch, shift, inverted) {
    const {values, width, height, levels, window: [low, high]} = this.film;
    const level = (low + high) / 2 + shift * (high - low);
    const span = stretch * (high - low) || 1;
    const greys = new Uint8ClampedArray(4 * levels).fill(255);
    for (let value = 0; value < levels; value++) {
      const share = (value - level) / span + 0.5;
      greys.fill(255 * (inverted ? 1 - share : share), 4 * value, 4 * value + 3);
    }
    const colourOf = new Uint32Array(greys.buffer);
    this.image ??= new ImageData(width, height);
    const colours = new Uint32Array(this.image.data.buffer);
    for (let i = 0; i < values.length; i++) colours[i] = colourOf[values[i]];
    this.canvas.getContext("2d").putImageData(this.image, 0, 0);
  }

  drawBoxes(boxes) {
    this.regions.replaceChildren(...boxes.map(({box: [x0, y0, x1, y1], label, chosen}) => {
      const region = make("div", {className: "region"}, make("span", {}, label));
      region.classList.toggle("chosen", chosen);
      region.classList.toggle("on-right", x0 + x1 > 1);  // which keep the label on the image
      region.classList.toggle("on-top", y0 < 0.06);
      Object.assign(region.style, {left: `${100 * x0}%`, top: `${100 * y0}%`, width: `${100 * (x1 - x0)}%`, height: `${100 * (y1 - y0)}%`});
      return region;
    }));
    this.stackLabels();
  }

  // Move each box's label by whole lines, towards the middle of the image, until it covers no other.
  stackLabels() {
    const placed = [], overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1;
    for (const label of this.regions.querySelectorAll("span")) {
      const step = parseFloat(label.parentElement.style.top) < 50 ? 1 : -1;
      for (let lines = 0; ; lines += step) {
        label.style.setProperty("--lines", lines);
        if (!placed.some(other => overlap(other, label.getBoundingClientRect()))) break;
      }
      placed.push(label.getBoundingClientRect());
    }
  }

  // Pan to the chosen box if its centre is out of sight. The zoom stays.
  panToChosen() {
    const box = this.regions.querySelector(".chosen")?.getBoundingClientRect(), stage = this.stage.getBoundingClientRect();
    if (!box) return;
    const across = (stage.left + stage.right - box.left - box.right) / 2, down = (stage.top + stage.bottom - box.top - box.bottom) / 2;
    if (Math.abs(across) < stage.width / 2 && Math.abs(down) < stage.height / 2) return;
    this.zoom.pan(across / this.zoom.getScale(), down / this.zoom.getScale(), {relative: true, animate: false});
  }

  drawHeat(url) {
    this.heat.hidden = !url;
    if (url) this.heat.src = url;
  }
}

class Viewer {
  constructor(root) {
    this.root = root;
    this.films = root.querySelector(".films");
    this.views = [];
    this.overlays = {boxes: [], heat: []};
    this.tool("window").oninput = this.tool("level").oninput = () => this.paintSoon();
    this.tool("invert").onclick = () => this.invert();
    this.tool("reset").onclick = () => this.reset();
    this.tool("in").onclick = () => this.views.forEach(view => view.element.hidden || view.zoom.zoomIn({animate: false}));
    this.tool("out").onclick = () => this.views.forEach(view => view.element.hidden || view.zoom.zoomOut({animate: false}));
    const press = name => () => this.tool(name).click();
    onKeys({"+": press("in"), "=": press("in"), "-": press("out"), i: press("invert"), r: press("reset")});
  }

  tool(name) {
    return this.root.querySelector(`[name=${name}]`);
  }

  // Take away the images, so that none is ever seen beside another study's text.
  clear(message = "") {
    this.wanted = null;
    this.views = [];
    this.overlays = {boxes: [], heat: []};
    this.films.replaceChildren(make("p", {}, message));
  }

  // Each of the images may be a promise. One that fails leaves its place to the cause.
  async show(films) {
    this.clear(films.length ? "Loading" : "No image");
    this.wanted = films;
    const results = await Promise.allSettled(films);
    if (this.wanted !== films || !films.length) return;
    this.films.replaceChildren();
    results.forEach(({value, reason}, number) => {
      if (value) this.views[number] = this.add(value, films.length > 1);
      else this.films.append(make("p", {}, reason.message));
    });
    this.reset();
    this.paint();
    this.draw(this.overlays);
  }

  add(film, hasOthers) {
    const view = new FilmView(film, this.films);
    view.alone.hidden = !hasOthers;
    view.alone.onclick = view.stage.ondblclick = () => this.arrange(this.enlarged ? null : view);
    view.stage.oncontextmenu = event => event.preventDefault();
    view.stage.onpointerdown = event => {
      view.stage.focus({preventScroll: true});
      view.stage.setPointerCapture(event.pointerId);
      this.windowing = event.button === 2 || event.shiftKey;
      if (!this.windowing) view.zoom.handleDown(event);
    };
    view.stage.onpointermove = event => this.windowing ? this.windowBy(event) : view.zoom.handleMove(event);
    view.stage.onpointerup = view.stage.onpointercancel = event => {
      this.windowing = false;
      view.zoom.handleUp(event);
    };
    return view;
  }

  // Show one view alone, or all of them.
  arrange(enlarged) {
    this.enlarged = enlarged;
    const count = enlarged ? 1 : this.films.children.length, across = Math.ceil(Math.sqrt(count));
    this.films.style.setProperty("--across", across);
    this.films.style.setProperty("--down", Math.ceil(count / across));
    this.views.forEach(view => {
      view.element.hidden = Boolean(enlarged) && view !== enlarged;
      view.alone.textContent = enlarged ? "All views" : "Enlarge";
      view.zoom.reset({animate: false, contain: false});
    });
  }

  windowBy({movementX, movementY}) {
    this.tool("window").valueAsNumber += movementX;
    this.tool("level").valueAsNumber += movementY;
    this.paintSoon();
  }

  get inverted() {
    return this.tool("invert").ariaPressed === "true";
  }

  invert() {
    this.tool("invert").ariaPressed = !this.inverted;
    this.paintSoon();
  }

  reset() {
    this.tool("window").value = this.tool("level").value = 0;
    this.tool("invert").ariaPressed = false;
    this.arrange(null);
    this.paintSoon();
  }

  paintSoon() {
    this.frame ??= requestAnimationFrame(() => this.paint());
  }

  paint() {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    const stretch = 2 ** (this.tool("window").valueAsNumber / 100), shift = this.tool("level").valueAsNumber / 400;
    this.views.forEach(view => view.paint(stretch, shift, this.inverted));
  }

  // Boxes are {view, box, label, chosen}, and "heat" has a picture for each view.
  draw(overlays) {
    this.overlays = overlays;
    this.views.forEach((view, number) => {
      view.drawBoxes(overlays.boxes.filter(box => box.view === number));
      view.drawHeat(overlays.heat[number]);
    });
  }

  // Bring a view into sight, with its chosen box.
  reveal(number) {
    if (this.enlarged && this.enlarged !== this.views[number]) this.arrange(this.views[number]);
    this.views[number]?.panToChosen();
    this.root.scrollIntoView({block: "nearest"});
  }

  say(caption, isHint) {
    const element = this.root.querySelector(".caption");
    element.textContent = caption;
    element.classList.toggle("hint", isHint);
  }
}
