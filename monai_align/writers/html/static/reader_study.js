// A reader's blind choices. They are kept in the browser, by reader, and every tab of the study shares them.
const CHOICES = ["left", "tie", "right"], STORE = `monai_align ${STUDY}`;
const DOUBLE_CLICK = 500;  // milliseconds
const viewer = new Viewer(byId("viewer"));
let store = {reader: "", answers: {}}, kept = true;
let place = 0, shownPlace = null, lastAnswer = {};

function load() {
  try {
    if (kept) store = JSON.parse(localStorage.getItem(STORE)) ?? store;
  } catch {
    kept = false;
  }
}

// A name in another case or with other spaces is the same reader, who keeps the first spelling.
function known(name) {
  const folded = text => text.normalize("NFKC").toLowerCase().split(/\s+/).join(" ").trim();
  const readers = Object.keys(store.answers).map(key => key.slice("by ".length));
  return readers.find(own => own === name) ?? readers.find(own => folded(own) === folded(name)) ?? name;
}

let reader = "";
let replaced = null;  // this browser's answers, where a file's have taken their place
const answers = () => store.answers[`by ${reader}`] ??= CASES.map(() => null);

// Change what is stored now, and not this tab's copy, which may lack another tab's answers.
function change(edit) {
  load();
  edit(answers());
  store.reader = reader;
  try {
    localStorage.setItem(STORE, JSON.stringify(store));
  } catch {
    kept = false;
  }
}

// The next case without an answer, going round from the last to the first; or -1.
function unanswered() {
  const later = answers().indexOf(null, place + 1);
  return later < 0 ? answers().indexOf(null) : later;
}

function show(message = "") {
  const {pictures, left, right, reference} = CASES[place], done = answers().filter(Boolean).length;
  byId("viewer").hidden = !pictures.length;
  if (place !== shownPlace) viewer.show(pictures.map(filmOfPicture));
  if (place !== shownPlace && shownPlace !== null) byId("status").scrollIntoView({block: "nearest"});
  shownPlace = place;
  byId("reference").textContent = `The radiologist's report: ${reference}`;
  byId("reference").hidden = !reference;
  byId("left-text").textContent = left;
  byId("right-text").textContent = right;
  for (const choice of CHOICES) Object.assign(byId(choice), {ariaPressed: answers()[place] === choice, disabled: !reader});
  byId("save").disabled = !done;
  byId("unanswered").disabled = !reader || [-1, place].includes(unanswered());
  byId("undo").hidden = !replaced;
  byId("back").disabled = place === 0;
  byId("forward").disabled = place === CASES.length - 1;
  byId("status").textContent = [
    `Case ${place + 1} of ${CASES.length}; ${done} answered.`, message,
    reader ? "" : "Enter your name or code to begin.",
    done === CASES.length ? "That is all: save your answers as a file." : "",
    kept ? "" : "This browser keeps no progress, so save a file before you close it.",
  ].join(" ").trim();
}

function resume(message) {
  byId("reader").value = reader;
  history.replaceState({reader}, "");
  place = Math.max(0, answers().indexOf(null));
  lastAnswer = {};
  show(message);
}

const take = choices => change(own => choices.forEach((choice, i) => { own[i] = choice ?? own[i]; }));

// The second click of a double-click, and a key that is held down, would answer a case that nobody has seen.
function answer(choice, event) {
  const again = choice === lastAnswer.choice && event.timeStamp - lastAnswer.time < DOUBLE_CLICK;
  lastAnswer = {choice, time: event.timeStamp};
  if (!reader || again || event.detail > 1 || event.repeat) return;
  change(own => { own[place] = choice; });
  if (place < CASES.length - 1) place++;
  else if (unanswered() >= 0) place = unanswered();
  show();
}

for (const choice of CHOICES) {
  byId(choice).onclick = event => answer(choice, event);
  byId(choice).onkeydown = event => event.repeat && event.key === "Enter" ? event.preventDefault() : undefined;
}
byId("back").onclick = () => { place--; show(); };
byId("forward").onclick = () => { place++; show(); };
byId("unanswered").onclick = () => { place = unanswered(); show(); };
byId("reader").onchange = ({target}) => {
  load();
  [reader, replaced] = [known(target.value.trim()), null];
  change(() => {});
  resume();
};
byId("reader").onkeydown = ({key, target}) => key === "Enter" ? target.blur() : undefined;
byId("save").onclick = () => {
  load();
  const content = JSON.stringify({format_version: 1, study: STUDY, reader, answers: answers()});
  const download = `answers-${reader.replace(/[^\p{L}\p{M}\p{N}]+/gu, "_")}.json`;
  make("a", {href: URL.createObjectURL(new Blob([content])), download}).click();
};
byId("load").onchange = async ({target}) => {
  const file = await target.files[0]?.text().then(JSON.parse).catch(() => null);
  target.value = "";
  if (file?.study !== STUDY || file.answers?.length !== CASES.length) return show("That file holds no answers to this study.");
  load();
  reader = known(String(file.reader));
  const given = file.answers.map(choice => CHOICES.includes(choice) ? choice : null);
  const differing = answers().map((own, i) => given[i] && own !== given[i] ? own : null), count = differing.filter(Boolean).length;
  replaced = count ? differing : null;
  take(given);
  resume(count ? `Loaded. The file's answer replaced this browser's in ${count} case(s).` : "Loaded.");
};
byId("undo").onclick = () => {
  take(replaced);
  replaced = null;
  show("This browser's answers are back.");
};
addEventListener("beforeunload", event => { if (!kept && answers().some(Boolean)) event.preventDefault(); });
onKeys({
  1: event => answer("left", event),
  2: event => answer("tie", event),
  3: event => answer("right", event),
  j: () => byId("forward").click(),
  n: () => byId("unanswered").click(),
  k: () => byId("back").click(),
});

document.body.inert = true;
storageReady().then(() => {
  addEventListener("storage", () => { load(); show(); });
  load();
  reader = history.state?.reader ?? store.reader;  // each tab keeps its own through a reload
  document.body.inert = false;
  resume();
});
