"""Runs the example notebook in a Jupyter kernel."""

import nbformat
from nbclient import NotebookClient
from support.markdown import ROOT


def test_the_example_notebook_shows_the_player_plots_and_tables(sample, tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())]
    pages = [output["text/html"] for output in outputs if "text/html" in output]
    assert "data:video/mp4" in pages[0] and len(pages[0]) < 2e6 and str(sample.parent) not in pages[0]
    assert "left_knee_flexion_deg" in pages[1] and sum("image/png" in output for output in outputs) == 3
