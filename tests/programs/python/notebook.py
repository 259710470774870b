"""Runs cells in a real Jupyter kernel, and prints the outputs of each as JSON."""

import json

import nbformat
from nbclient import NotebookClient

CELLS = [
    "%load_ext clprof",
    "import pyopencl as cl\nfrom counter import Counter\ncounter = Counter()\ncounter.launch(9)",
    "%%clprof --as cell -o cell.saved --stacks\nlaunches = 3\ncl.enqueue_barrier(counter.queue).wait()\n"
    "counter.launch(launches)\ncounter.result()",
    "launches, len([row for row in cell.commands() if row['name'] == 'inc'])",
    "%%clprof\ncounter.launch(2)\n1 / 0",
    "%%clprof --kernals inc\nraise SystemExit",
]

notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
NotebookClient(notebook, kernel_name="python3", allow_errors=True, startup_timeout=300).execute()
nbformat.write(notebook, "cells.ipynb")
print(json.dumps([cell.outputs for cell in notebook.cells]))
