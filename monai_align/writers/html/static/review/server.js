// Requests to the server. A failure is thrown as an Error with the cause in plain words.
async function request(method, path, query = {}, body = undefined) {
  const options = {method, cache: "no-store", body: JSON.stringify(body), headers: body ? {"Content-Type": "application/json"} : {}};
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, options).catch(() => {
    throw new Error("The server can't be reached");
  });
  if (response.ok) return response;
  const {detail} = await response.json().catch(() => ({}));
  throw new Error(typeof detail === "string" ? detail : `The server answered ${response.status}`);
}

const call = async (...parts) => (await request(...parts)).json();

async function fetchFilm(id, view, {name, turned = 0, inverted = false}) {
  const response = await request("GET", "review/film", {id, view, turned, inverted});
  return {...JSON.parse(response.headers.get("X-Film")), name, values: new Uint16Array(await response.arrayBuffer())};
}

// The drafts of the last few studies that were opened or asked for ahead, each with the promises of its images.
const drafts = new Map(), DRAFTS_KEPT = 4;

function fetchDraft(id) {
  const promise = drafts.get(id) ?? call("GET", "review/draft", {id}).then(draft => {
    const films = draft.films.map((film, view) => fetchFilm(id, view, film));
    Promise.all(films).catch(() => drafts.delete(id));
    if (draft.error) drafts.delete(id);
    return {...draft, films};
  });
  promise.catch(() => drafts.delete(id));
  drafts.delete(id);
  drafts.set(id, promise);
  if (drafts.size > DRAFTS_KEPT) drafts.delete(drafts.keys().next().value);
  return promise;
}
