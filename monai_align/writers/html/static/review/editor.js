// The reader's text for the open study, and every other text that the study has had.
const NO_TEXT = {report: "", impression: ""};
const sameText = (a, b) => Boolean(a && b) && a.report === b.report && a.impression === b.impression;
const sameWords = (a, b) => Boolean(a && b) && wordsOf(a.report) === wordsOf(b.report) && wordsOf(a.impression) === wordsOf(b.impression);
const asInFields = ({report, impression}) => ({report: report.replace(/\r\n?/g, "\n"), impression: impression.replace(/\r\n?/g, "\n")});
const when = time => new Date(time).toLocaleString([], {dateStyle: "medium", timeStyle: "short"});
const CHANGES = {
  added: "This study has gained a view since your text was saved. Check the text on all views, and save it again.",
  replaced: "This study's images have changed since it was reviewed, so it starts from a new draft. The old text is among the versions.",
};

function say(text, failed = false) {
  byId("status").textContent = text;
  byId("status").classList.toggle("failed", failed);
}

// A box with a remark, a text, and a button for each action.
function textBox(className, remark, text, actions = {}) {
  const quoted = text ? [make("blockquote", {}, text.report + (text.impression && `\nImpression: ${text.impression}`))] : [];
  const buttons = Object.entries(actions).map(([name, onclick]) => make("button", {onclick}, name));
  return make("div", {className: `box ${className}`}, make("p", {}, remark), ...quoted, ...buttons);
}

class Editor {
  // "changed" is called when a study's state in the list may have changed, and "failed" with its id and a message.
  constructor(unsaved, changed, failed) {
    Object.assign(this, {unsaved, changed, failed, study: null, brackets: new Brackets([byId("text"), byId("your-impression")])});
    byId("text").oninput = () => this.findingsEdited();
    byId("your-impression").oninput = () => this.edited();
    byId("edit").onclick = () => this.brackets.select(this.brackets.all[0]) || byId("text").focus();
    byId("discard").onclick = () => confirm("Discard your unsaved changes?") && this.takeSaved();
    byId("withdraw").onclick = () => this.withdraw();
    byId("history").ontoggle = () => byId("history").open && byId("history").scrollIntoView({block: "nearest"});
    addEventListener("storage", () => this.study && this.drawNotices());
    addEventListener("beforeprint", () => {
      byId("printed-text").textContent = this.text.report + (this.isSaved ? "" : "\n(Not saved)");
      byId("printed-impression").textContent = this.text.impression;
    });
  }

  get text() {
    return {report: byId("text").value, impression: byId("your-impression").value};
  }

  // A field whose text stays the same keeps its caret.
  set text({report, impression}) {
    byId("text").value = report;
    byId("your-impression").value = impression;
    this.findingsWords = wordsOf(report);
    this.brackets.highlight();
  }

  get isChanged() {
    return Boolean(this.study) && !sameText(this.text, this.study.start);
  }

  get isSaved() {
    const {label, change, views_apart: viewsApart} = this.study?.correction ?? {};
    return Boolean(label) && !this.isChanged && !change && !viewsApart.length;
  }

  // Whether the impression is still a draft's, though the findings no longer are.
  get hasOldImpression() {
    const {draft, correction: {label}} = this.study, {report, impression} = this.text;
    const drafts = [draft.text, label?.accepted && label.text].filter(text => text && wordsOf(text.impression) === wordsOf(impression));
    return Boolean(wordsOf(impression)) && drafts.length > 0 && drafts.every(text => wordsOf(text.report) !== wordsOf(report));
  }

  close() {
    this.study = null;
    byId("editor").hidden = true;
    this.drawButtons();
  }

  // "revision" is that of the correction on which the reader's text builds.
  open(id, draft, correction) {
    const start = asInFields(correction.label?.text ?? draft.text ?? NO_TEXT);
    this.study = {id, draft, correction, start, revision: correction.revision};
    const own = this.unsaved.own(id);
    if (own && !isFor(own, draft.images)) this.unsaved.setAside(own);
    else if (own && sameText(own.text, start)) this.unsaved.drop(own);
    const kept = this.unsaved.own(id);
    if (kept) this.study.revision = kept.revision;
    this.text = kept?.text ?? start;
    byId("editor").hidden = false;
    this.draw();
    say(this.greeting(kept));
  }

  greeting(kept) {
    const {draft, correction: {label, versions}} = this.study;
    if (kept?.images && !sameImages(kept.images, draft.images)) return "Your unsaved text is back. The study has gained a view since.";
    if (kept) return "Your unsaved text is back.";
    if (this.isSaved) return `${label.accepted ? "Accepted" : "Corrected"} ${when(versions.find(version => !version.refused).saved)}.`;
    if (label) return "Check your text, and save it again.";
    return draft.text?.report ? "Accept the draft, or edit it." : "There are no findings to accept. You can write your own.";
  }

  // The model's impression needs confirming again once the findings say something else.
  findingsEdited() {
    const {report, impression} = this.text;
    if (wordsOf(report) !== this.findingsWords && this.hasOldImpression) byId("your-impression").value = `[${confirmed(impression)}]`;
    this.findingsWords = wordsOf(report);
    this.edited();
  }

  edited() {
    const {id, revision, draft} = this.study, wasUnsaved = Boolean(this.unsaved.own(id));
    if (!this.isChanged) this.unsaved.drop(this.unsaved.own(id));
    if (!this.isChanged) say("");
    else if (this.unsaved.keep({id, text: this.text, revision, images: draft.images})) say("Not saved yet. This browser keeps your text.");
    else say("Not saved yet, and this browser keeps nothing.");
    this.brackets.highlight();
    this.drawButtons();
    if (wasUnsaved !== this.isChanged) this.changed();
  }

  // Put another text into the fields, without losing what the reader has typed there unasked.
  take(text) {
    if (this.isChanged && !sameText(this.text, text) && !confirm("Replace your unsaved text?")) return false;
    this.text = text;
    this.edited();
    return true;
  }

  takeSaved() {
    const {id, draft, correction} = this.study;
    this.unsaved.drop(this.unsaved.own(id));
    this.open(id, draft, correction);
    this.changed();
  }

  // Whether saving may go on. It asks if brackets are open.
  async settleBrackets() {
    const {study, text: {report, impression}, hasOldImpression} = this;
    if (!hasBrackets(report + impression)) return true;
    const canConfirm = hasBrackets(hasOldImpression ? report : report + impression);
    const canLeave = /\p{L}/u.test(report.replace(BRACKET, "").replace(/^[^:\n]*:/gm, ""));
    const answer = await this.brackets.ask({canConfirm, canLeave, hasOldImpression: hasOldImpression && hasBrackets(impression)});
    if (study !== this.study) return false;
    if (!answer) this.brackets.select(this.brackets.all[0]);
    if (answer === "confirm") {
      this.text = {report: confirmed(report), impression: hasOldImpression ? impression : confirmed(impression)};
      this.edited();
    }
    return Boolean(answer);
  }

  // Whether the text is now saved, and is still what the open study shows.
  async save() {
    if (!this.study || this.study.saving) return false;
    return this.isSaved || (await this.settleBrackets() && this.send());
  }

  async send() {
    const {study, text} = this, {id, draft, revision} = study;
    const edit = {...text, accepted: sameWords(text, draft.text), model: draft.model, images: Object.keys(draft.images), revision, review: REVIEW};
    study.saving = true;
    try {
      study.correction = await call("PUT", "review/correction", {id}, edit);
    } catch (error) {
      this.failed(id, `Not saved: ${error.message}.${sameText(text, study.start) ? "" : " This browser keeps your text."}`);
      return false;
    } finally {
      study.saving = false;
    }
    if (!study.correction.saved) return this.refused(study);
    this.saved(study, text);
    if (study !== this.study) return false;
    this.draw();
    say(this.isChanged ? "Saved, but not what you have typed since." : "Saved.");
    return !this.isChanged;
  }

  saved(study, text) {
    Object.assign(study, {start: text, revision: study.correction.revision});
    for (const entry of this.unsaved.all()) if (entry.id === study.id && sameText(entry.text, text)) this.unsaved.drop(entry);
    const typedSince = this.unsaved.own(study.id);
    if (typedSince) this.unsaved.keep({...typedSince, revision: study.revision});
    this.changed({id: study.id, state: study.correction.label.accepted ? "accepted" : "corrected"});
  }

  refused(study) {
    if (study === this.study) {
      study.start = asInFields(study.correction.label?.text ?? NO_TEXT);  // even an accepted draft now differs from what is saved
      this.edited();
      this.draw();
      byId("notices").scrollIntoView({block: "center"});
    }
    this.failed(study.id, "Not saved: someone else has saved this study meanwhile.");
    return false;
  }

  async withdraw() {
    const {study} = this, {id, draft, correction: {revision}} = study;
    try {
      study.correction = await call("DELETE", "review/correction", {id, revision, review: REVIEW});
    } catch (error) {
      return this.failed(id, `Not withdrawn: ${error.message}.`);
    }
    this.changed({id, state: "open"});
    if (study !== this.study) return;
    this.open(id, draft, study.correction);
    say("Withdrawn, so it is not trained on. Its text is among the versions.");
  }

  draw() {
    this.drawNotices();
    this.drawHistory();
    this.drawButtons();
  }

  drawButtons() {
    const {study, text, isSaved} = this, open = this.brackets.all.length;
    const verb = !study || sameWords(text, study.draft.text) ? "Accept" : "Save";
    const disabled = !study || !text.report.trim();
    Object.assign(byId("save-next"), {disabled, textContent: isSaved ? "Next to review" : `${verb} and next`});
    Object.assign(byId("save"), {disabled, hidden: isSaved, textContent: verb});
    byId("withdraw").hidden = !study?.correction.label || this.isChanged;
    byId("discard").hidden = !this.isChanged;
    byId("edit").hidden = !study || this.isChanged;
    byId("bracket-hint").textContent = open ? `${open} to confirm: Enter confirms and goes on, Tab skips` : "";
  }

  drawNotices() {
    const {id, draft, correction, revision} = this.study, boxes = [];
    if (correction.label && revision !== correction.revision) boxes.push(this.conflictBox());
    for (const entry of this.unsaved.others(id)) if (!sameText(entry.text, this.text)) boxes.push(this.unsavedBox(entry));
    if (correction.change) boxes.push(textBox("warning", CHANGES[correction.change]));
    if (correction.views_apart.length) {
      boxes.push(textBox("warning", `Views of this study were corrected apart (${correction.views_apart.join(", ")}). This is the newest text, and the versions hold all. Save to make one the whole study's.`));
    }
    if (correction.label?.damaged) boxes.push(textBox("error", "This study's label file is damaged. Below is what it holds."));
    if (draft.rejected) boxes.push(textBox("", "A note on a rejected image is kept, but is never trained on or exported."));
    byId("notices").replaceChildren(...boxes);
  }

  conflictBox() {
    const {study} = this, {label, revision} = study.correction;
    const replace = () => {
      Object.assign(study, {revision, start: asInFields(label.text)});
      this.save();
    };
    const takeTheirs = async () => { if (await this.keepRefused()) this.takeSaved(); };
    const remark = "This study was saved elsewhere after you opened it. Whichever text you choose, the other stays among the versions. Theirs:";
    return textBox("error", remark, label.text, {"Save mine over it": replace, "Take theirs": takeTheirs});
  }

  unsavedBox(entry) {
    const drop = () => { this.unsaved.drop(entry); this.drawNotices(); this.changed(); };
    const use = () => {
      if (!this.take(entry.text)) return;
      this.study.revision = entry.revision;
      this.edited();
      drop();
    };
    const origin = isFor(entry, this.study.draft.images) ? "from another tab or visit" : "for other images than these";
    return textBox("warning", `Unsaved text ${origin}, ${when(entry.time)}:`, entry.text, {"Use it": use, "Discard it": drop});
  }

  // Whether the reader's text is among the versions. Saving over a newer revision puts it there.
  async keepRefused() {
    const {study} = this, isKept = () => study.correction.versions.some(({text}) => sameText(text, this.text));
    if (!this.text.report.trim()) return true;
    if (!isKept()) await this.send();
    return study === this.study && isKept();
  }

  drawHistory() {
    const {correction: {versions}, draft} = this.study;
    const box = (remark, text) => textBox("", remark, text, {"Use this text": () => this.take(text)});
    const kind = ({accepted, refused}) => refused ? "Not saved, as another came first" : accepted ? "Accepted" : "Corrected";
    const boxes = versions.map(version => box(`${kind(version)}, ${when(version.saved)}`, version.text));
    if (draft.text?.report) boxes.push(box("The draft of the weights in use", draft.text));
    byId("history").hidden = !versions.length;
    byId("history").firstChild.textContent = `Versions (${versions.length})`;
    byId("versions").replaceChildren(...boxes);
  }
}
