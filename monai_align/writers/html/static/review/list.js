// The list of studies: searched, filtered and ordered in the browser, and drawn only around the study that is open.
const ROWS_DRAWN = 100;
const isDone = study => ["accepted", "corrected"].includes(study.state);
const studyLink = id => `?${new URLSearchParams({study: id})}`;

// As in a worklist, a study that the model couldn't judge may be the most urgent of all. No priority is above 1.
const rankBy = order => study => order === "priority" && study.problem ? 2 : study[order] ?? -1;

function emptyRow(id) {
  const parts = [{className: "probability", title: "Priority"}, {className: "soft"}, {className: "state"}].map(own => make("span", own));
  return make("li", {}, make("a", {href: studyLink(id)}, make("b"), ...parts));
}

class StudyList {
  constructor(unsaved) {
    Object.assign(this, {unsaved, studies: [], ordered: [], unsavedTexts: new Map(), current: null, first: 0, last: ROWS_DRAWN});
    this.skipped = new Set();  // the ids of those that the reader has left unreviewed by "Next"
    this.reviewedNow = new Set();  // of those that were saved under this filter, which "Previous" still reaches
    this.cameFrom = new Map();  // for a study that "Accept and next" opened, the one that it had saved
    this.rows = new Map();  // by id. A row stays one element, so a change loses neither the focus nor a click that has begun
    const more = (text, widen) => make("li", {}, make("button", {onclick: () => { widen(); this.draw(); }}, text));
    this.earlier = more("Show earlier", () => { this.first = Math.max(0, this.first - ROWS_DRAWN); });
    this.later = more("", () => { this.last += ROWS_DRAWN; });
    byId("search").oninput = byId("shown").onchange = byId("order").onchange = () => {
      Object.assign(this, {first: 0, last: ROWS_DRAWN, reviewedNow: new Set(), cameFrom: new Map()});
      this.sort();
      this.draw();
      byId("studies").scrollTop = 0;
    };
    byId("studies").onpointerleave = () => this.reorder();
  }

  update({studies, waiting}) {
    Object.assign(this, {studies, waiting});
    byId("waiting").textContent = `${waiting.toLocaleString()} still to be drafted`;
    byId("waiting").hidden = !waiting;
    this.reorder();
  }

  // Rows must not move under the pointer or the focus.
  reorder() {
    const places = new Map(this.ordered.map((study, place) => [study.id, place]));
    this.sort(byId("studies").matches(":hover, :has(:focus-visible)") ? study => -(places.get(study.id) ?? places.size) : undefined);
    this.draw();
  }

  sort(rank = rankBy(byId("order").value)) {
    this.ordered = this.studies.toSorted((a, b) => rank(b) - rank(a));
  }

  find(id) {
    return this.studies.find(study => study.id === id);
  }

  // Whether a study passes the search and the filter.
  matcher() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const passes = {
      all: () => true,
      open: study => study.state === "open",
      done: isDone,
      unsaved: study => this.unsavedTexts.has(study.id),
      problem: study => study.problem || study.state === "damaged",
    }[byId("shown").value];
    return study => {
      const text = [study.id, study.accession, study.patient, study.text, study.words, this.unsavedTexts.get(study.id)].join(" ").toLowerCase();
      return passes(study) && words.every(word => text.includes(word));
    };
  }

  // The id of the shown study after (1) or before (-1) the open one.
  neighbour(direction) {
    if (direction < 0 && this.find(this.cameFrom.get(this.current))) return this.cameFrom.get(this.current);
    const studies = direction > 0 ? this.ordered : this.ordered.toReversed(), matches = this.matcher();
    const following = studies.slice(studies.findIndex(study => study.id === this.current) + 1);
    return following.find(study => matches(study) || this.reviewedNow.has(study.id))?.id;
  }

  // The id of the shown study that is first in rank of those that nobody has reviewed, wherever the open one stands.
  // Those that the reader has skipped come last. In the order "As listed", it is the next one down.
  nextToReview() {
    const order = byId("order").value, rank = rankBy(order), matches = this.matcher();
    const start = order === "listed" ? this.studies.findIndex(study => study.id === this.current) + 1 : 0;
    const studies = [...this.studies.slice(start), ...this.studies.slice(0, start)].sort((a, b) => rank(b) - rank(a));
    const open = studies.filter(study => study.state === "open" && study.id !== this.current && matches(study));
    return (open.find(study => !this.skipped.has(study.id)) ?? open[0])?.id;
  }

  mark(id) {
    this.current = id;
    const place = this.ordered.filter(this.matcher()).findIndex(study => study.id === id);
    if (place >= 0 && (place < this.first || place >= this.last)) {
      this.first = Math.max(0, place - ROWS_DRAWN / 2);
      this.last = this.first + ROWS_DRAWN;
    }
    this.draw();
    if (byId("list").open) byId("studies").querySelector("[aria-current]")?.scrollIntoView({block: "nearest"});
  }

  row(study) {
    const state = this.unsavedTexts.has(study.id) ? "unsaved" : study.state;
    const row = this.rows.get(study.id) ?? emptyRow(study.id), link = row.firstChild, [name, priority, text, badge] = link.children;
    Object.assign(link, {title: [study.id, study.text].join("\n"), ariaCurrent: study.id === this.current ? "true" : null});
    name.textContent = study.accession || study.id;
    priority.textContent = study.priority?.toFixed(2) ?? "";
    text.textContent = study.text ?? "";
    badge.textContent = state !== "open" ? state : study.changed ? "review again" : "to review";
    badge.dataset.state = state;
    return row;
  }

  // The focus follows its study. If that is gone, or the focus was on a button, it stays at its place in the list.
  arrange(rows) {
    const list = byId("studies"), focused = document.activeElement, kept = new Set(rows);
    const focusedPlace = [...list.children].findIndex(row => row.contains(focused));
    for (const row of [...list.children]) if (!kept.has(row)) row.remove();
    rows.forEach((row, place) => { if (list.children[place] !== row) list.insertBefore(row, list.children[place]); });
    if (focusedPlace < 0) return;
    (focused.matches("a") && focused.isConnected ? focused : rows[focusedPlace]?.firstElementChild)?.focus({preventScroll: true});
  }

  draw() {
    this.unsavedTexts = new Map(this.unsaved.all().map(({id, text}) => [id, `${text.report} ${text.impression}`]));
    const shown = this.ordered.filter(this.matcher());
    this.rows = new Map(shown.slice(this.first, this.last).map(study => [study.id, this.row(study)]));
    this.later.firstChild.textContent = `Show more of ${shown.length.toLocaleString()}`;
    const rows = [...this.rows.values()];
    if (this.first > 0) rows.unshift(this.earlier);
    if (this.last < shown.length) rows.push(this.later);
    if (!shown.length) rows.push(make("li", {className: "soft"}, "No study matches."));
    this.arrange(rows);
    byId("count").textContent = `${this.studies.filter(isDone).length.toLocaleString()} of ${this.studies.length.toLocaleString()} reviewed`;
    byId("previous").disabled = this.neighbour(-1) === undefined;
    byId("next").disabled = this.neighbour(1) === undefined;
  }
}

// "strays" are the unsaved texts whose studies are gone.
async function listLeftOut(strays, discard) {
  const {rows, layout, warnings, failure} = await call("GET", "review/left-out").catch(error => ({failure: error.message}));
  if (failure) return byId("left-out-rows").replaceChildren(make("p", {className: "box error"}, failure));
  byId("open-left-out").textContent = `${(rows.length + strays.length).toLocaleString()} left out${warnings.length ? ", see why" : ""}`;
  const row = ({name, cause, id}) => make("tr", {}, make("td", {}, id ? make("a", {href: studyLink(id)}, name) : name), make("td", {}, cause));
  const table = make("table", {className: "fitted"});
  for (const entry of rows) table.append(row(entry));
  byId("left-out-rows").replaceChildren(
    ...strays.map(entry => textBox("warning", `Unsaved text for ${entry.id}, which is no longer served:`, entry.text, {"Discard it": () => discard(entry)})),
    make("p", {}, `Layout: ${layout}. ${rows.length ? "These are in no study of the list:" : "Nothing is left out."}`),
    ...warnings.map(text => make("p", {className: "box warning"}, `Warning: ${text}`)), table);
}
