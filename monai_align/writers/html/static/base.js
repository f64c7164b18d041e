"use strict";
const byId = id => document.getElementById(id);
const make = (tag, properties = {}, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};

// A page opened from a file must wait for this before it touches localStorage or sessionStorage.
// To listen for "storage" events is to touch them.
// Asked too early, Chromium now and then gives it an empty storage, and drops all that is written there.
// IndexedDB answers only once the browser knows the page.
async function storageReady() {
  try {
    await indexedDB.databases();
  } catch { /* a browser that stores nothing */ }
}
