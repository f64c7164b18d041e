// The page of one study. It holds its images as pictures, which show without this script too.
const viewer = new Viewer(byId("viewer"));
const pictures = [...viewer.films.querySelectorAll("img")];
viewer.show(pictures.map(({src, alt, dataset}) => filmOfPicture({url: src, name: alt, window: JSON.parse(dataset.window)})));
new Evidence(viewer, byId("draft")).show(MAPS);
