"""Forward and backward through the graph layers on generated sparse graphs of up to two million edges.

    python benchmarks/sparse_propagation.py

Each row runs in a process of its own. Memory is the growth of its peak during propagation.
"""

import multiprocessing
import resource
import time

import numpy as np

EDGES = (250_000, 1_000_000, 2_000_000)
WIDTH, DEGREE = 32, 10


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(layer_name, edges):
    import tensorflow as tf
    from scipy import sparse

    from sgr_keras import layers
    from sgr_keras.graph import normalize_adjacency
    from sgr_keras.nodes import sparse_tensor

    nodes, random = edges // DEGREE, np.random.default_rng(0)
    adjacency = sparse.coo_array((np.ones(edges), random.integers(nodes, size=(2, edges))), (nodes, nodes))
    p = sparse_tensor(normalize_adjacency(adjacency))
    features = tf.constant(random.standard_normal((nodes, WIDTH), dtype=np.float32))
    layer = getattr(layers, layer_name)(WIDTH)

    @tf.function
    def step(features, p):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(layer([features, p]))
        return tape.gradient(loss, layer.trainable_weights)

    before, seconds = peak_megabytes(), []
    for _ in range(3):
        start = time.perf_counter()
        step(features, p)
        seconds.append(time.perf_counter() - start)
    return min(seconds), peak_megabytes() - before


def main():
    print(f"{'layer':17} {'edges':>9} {'ms':>6} {'ns/edge':>8} {'MB':>6} {'bytes/edge':>10}")
    for name in ("GraphConvolution", "GraphAttention"):
        for edges in EDGES:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, megabytes = pool.apply(measure, (name, edges))
            ns, size = 1e9 * seconds / edges, 2**20 * megabytes / edges
            print(f"{name:17} {edges:9} {1e3 * seconds:6.0f} {ns:8.0f} {megabytes:6.0f} {size:10.0f}")


if __name__ == "__main__":
    main()
