import re

import nbformat
import pytest
from nbclient import NotebookClient

from tests.manual.pages import ROOT

FOLDER = ROOT / "notebooks"
# Run before a notebook's own cells. The kernel's sockets are ZeroMQ's, which do not pass through this.
OFFLINE = "import socket\nsocket.socket.connect = None"


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.glob("*.ipynb")))
def test_a_notebook_runs_offline_with_no_stray_output(name, monkeypatch):
    for variable in ("LOKY_MAX_CPU_COUNT", "OPENBLAS_NUM_THREADS"):
        monkeypatch.setenv(variable, "1")  # the other core has tests of its own
    monkeypatch.delenv("MPLBACKEND", raising=False)
    book, before = nbformat.read(FOLDER / name, 4), set(FOLDER.iterdir())
    code = [cell for cell in book.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code), "commit it without its outputs"
    assert len(re.findall("# for real data", "".join(cell.source for cell in code))) == 1

    book.cells.insert(0, nbformat.v4.new_code_cell(OFFLINE))
    NotebookClient(book, timeout=300, resources={"metadata": {"path": FOLDER}}).execute()

    for cell in code:
        streams = [output for output in cell.outputs if output.output_type == "stream"]
        assert [x.text for x in streams if x.name == "stderr" or "print(" not in cell.source] == []
        shown = [output.data["text/plain"] for output in cell.outputs if "data" in output]
        bars = [text for text in shown if "Training" in text]
        assert len(bars) == cell.source.count("progress=True")
        assert all(re.search(r"(\d+)/\1\D", bar) for bar in bars)
    assert any("text/html" in output.get("data", ()) for cell in code for output in cell.outputs)
    assert set(FOLDER.iterdir()) == before
