import nbformat
import pytest
from helpers import ROOT, need_monai_label
from nbclient import NotebookClient


@pytest.mark.parametrize("file", sorted((ROOT / "tutorials").glob("*.ipynb")), ids=lambda file: file.stem)
def test_a_tutorial_runs_on_phantoms_and_shows_a_picture(file, tmp_path, monkeypatch):
    if "label" in file.name:
        need_monai_label()
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(file, as_version=4)
    assert notebook.cells[1].source == "DATA = None"
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    nbformat.write(notebook, tmp_path / file.name)
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))
