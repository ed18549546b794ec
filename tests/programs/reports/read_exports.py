"""Prints the totals that Hatchet, Thicket and pandas find in kroof's exports."""

import json
import sys
from pathlib import Path

import hatchet
import pandas as pd
import thicket


def show(reader, frame, own, inclusive):
    solve = frame.loc[frame["name"] == "solve", inclusive].sum()
    print(f"{reader} self={frame[own].sum()} solve={solve} calls={frame['calls'].sum()}")


literal = Path(sys.argv[1]).read_text(encoding="utf-8")
graph = hatchet.GraphFrame.from_literal(json.loads(literal))
show("hatchet", graph.dataframe, "time", "time (inc)")
assert "solve" in graph.tree()
graph.dataframe["time (inc)"] = 0.0
graph.subtree_sum(["time"], ["time (inc)"])
show("recomputed", graph.dataframe, "time", "time (inc)")

ensemble = thicket.Thicket.from_literal(json.loads(literal))
show("thicket", ensemble.dataframe, "time", "time (inc)")
show("csv", pd.read_csv(sys.argv[2]), "wall_time.self", "wall_time.total")
