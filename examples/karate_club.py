"""Splits Zachary's karate club (1977) from one label a faction, and plots what the network learns.

python examples/karate_club.py [picture.png]
"""

import sys

import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from sgr_keras.nodes import NodeClassifier

CLUB = nx.karate_club_graph()
FACTIONS = np.array([CLUB.nodes[member]["club"] == "Officer" for member in CLUB], dtype=int)
LEADERS = np.array([0, 33])  # The instructor and the president: the only labels that training sees.


def train(seed):
    """The members' two-dimensional embeddings before and after training, and their predicted factions."""
    adjacency = nx.to_numpy_array(CLUB, weight=None)
    model = NodeClassifier(adjacency, 2, hidden=(4, 2), activation="tanh", dropout=0, seed=seed)
    before = model.embed().numpy()
    model.fit_quickly(LEADERS, FACTIONS[LEADERS], epochs=200)
    return before, model.embed().numpy(), model(np.arange(len(CLUB))).numpy().argmax(axis=1)


def main(picture="karate_club.png"):
    before, after, predicted = train(seed=0)
    right = (predicted == FACTIONS).sum()
    figure = Figure(figsize=(10, 4.5), layout="constrained")
    panels = {"Before training": before, f"After training: {right} of 34 right": after}
    for axes, (title, points) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        nx.draw_networkx_edges(CLUB, points, ax=axes, edge_color="0.85")
        for faction, name in enumerate(["Joined the instructor", "Joined the president"]):
            axes.scatter(*points[faction == FACTIONS].T, label=name, zorder=2)
        axes.scatter(*points[LEADERS].T, s=200, color="none", edgecolor="black", label="Labelled", zorder=3)
        axes.set_title(title)
    axes.legend()
    figure.savefig(picture)
    print(f"{right} of 34 members are in the right faction. Wrote {picture}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
