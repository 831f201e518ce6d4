"""The SGR layer, forward and backward, beside two other ways to compute it. Inputs are generated.

    python benchmarks/layer.py

"tiled" takes the paper's figure literally. "attention" is the fastest form in public Keras ports.
Both are written here from their equations.
"""

import argparse
import resource
import subprocess
import sys
import time

import numpy as np
import tensorflow as tf

import sgr_keras as sgr

LARGE, SMALL = ((1, 65, 65, 256), 209), ((4, 52, 52, 128), 18)


def random_graph(nodes):
    random = np.random.default_rng(0)
    adjacency = random.random((nodes, nodes)) < 0.05
    return sgr.KnowledgeGraph(map(str, range(nodes)), adjacency, random.normal(size=(nodes, 100)))


def baseline(graph, width, tiled):
    nodes, words = len(graph), tf.constant(graph.embeddings)
    adjacency = tf.constant(sgr.graph.normalize_adjacency(graph.adjacency))
    square = (width, width)
    shapes = [(width, nodes), square, (width + words.shape[1], width), square]
    shapes += [(2 * width, 1)] if tiled else [square, square]
    weights = [tf.Variable(tf.random.normal(shape, stddev=0.02)) for shape in shapes]

    def call(image):
        w_a, w_ps, w_g, w_sp, *w_score = weights
        batch = image.shape[0]
        x = tf.reshape(image, (batch, -1, width))
        h = tf.matmul(tf.nn.softmax(x @ w_a), x @ w_ps, transpose_a=True)
        h = tf.nn.relu(
            adjacency @ (tf.concat([tf.nn.relu(h), tf.tile(words[None], (batch, 1, 1))], -1) @ w_g)
        )
        if tiled:
            pairs = [tf.tile(h[:, None], (1, x.shape[1], 1, 1)), tf.tile(x[:, :, None], (1, 1, nodes, 1))]
            scores = tf.reshape(tf.concat(pairs, -1), (-1, 2 * width)) @ w_score[0]
            reads = tf.nn.softmax(tf.reshape(scores, (batch, -1, nodes)), axis=1)
        else:
            reads = tf.nn.softmax(tf.matmul(x @ w_score[0], h @ w_score[1], transpose_b=True))
        return image + tf.reshape(tf.nn.relu(reads @ (h @ w_sp)), image.shape)

    return call, weights


def training_step(form, shape, nodes):
    graph = sgr.KnowledgeGraph.load(nodes) if isinstance(nodes, str) else random_graph(nodes)
    x = tf.random.normal(shape)
    if form in ("tiled", "attention"):
        call, weights = baseline(graph, shape[-1], form == "tiled")
    else:
        call = sgr.layers.SymbolicGraphReasoning(graph, shape[-1], form)
        call.build(shape)
        weights = [weight.value for weight in call.trainable_weights]

    @tf.function
    def step(x, upstream):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = call(x)
        return y, tape.gradient(y, [x, *weights], upstream)

    return lambda: step(x, x)


def milliseconds(steps, repeats):
    """Medians, with the forms taking turns so that drift hits them alike."""
    times = []
    for _ in range(repeats + 1):
        times.append([])
        for step in steps:
            start = time.perf_counter()
            step()
            times[-1].append(time.perf_counter() - start)
    return 1000 * np.median(times[1:], axis=0)


def extra_megabytes(form):
    training_step(form, (1, 2, 2, 256), LARGE[1])()  # Starts the runtime, which is not the layer's cost.
    step = training_step(form, *LARGE)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for _ in range(5):
        step()
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", help="Only the extra peak memory of this form, in a process of its own.")
    if form := parser.parse_args().memory:
        print(f"{form}: {extra_megabytes(form):.0f} MB of extra peak memory")
        return
    for form in ("default", "paper"):
        subprocess.run([sys.executable, __file__, "--memory", form], check=True)
    for case in ((LARGE[0], "coco-stuff"), LARGE, SMALL):
        forms = [training_step(form, *case) for form in ("default", "attention", "paper")]
        default, attention, paper = milliseconds(forms, 40)
        (tiled,) = milliseconds([training_step("tiled", *case)], 2)
        print(
            f"{case[0]}, {case[1]} nodes: default {default:.1f} ms, attention {attention:.1f} "
            f"({attention / default:.2f}×); paper {paper:.1f}, tiled {tiled:.0f} ({tiled / paper:.0f}×)"
        )
    for factor in (1, 2, 5, 10):
        (default,) = milliseconds([training_step("default", (1, 65 * factor, 65, 256), 209)], 9)
        print(f"{factor}× the pixels: {default:.1f} ms")
    for nodes in (2, 200, 2000):
        (default,) = milliseconds([training_step("default", LARGE[0], nodes)], 5)
        print(f"{nodes} nodes: {default:.1f} ms")


if __name__ == "__main__":
    main()
