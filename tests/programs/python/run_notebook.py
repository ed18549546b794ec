"""Runs a notebook in a Jupyter kernel, and prints the results of its cells as JSON."""

import json
import os
import sys

import nbformat
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

notebook = nbformat.read(sys.argv[1], as_version=4)
# Sockets in the working folder, in place of ports.
manager = AsyncKernelManager(transport="ipc", ip=os.path.abspath("kernel"))
NotebookClient(notebook, km=manager).execute(cleanup_kc=True)
outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
json.dump([it.data for it in outputs if it.output_type == "execute_result"], sys.stdout)
