"""The grid CRF: accuracy on noisy shapes, the DRF denoising experiment, and speed beside PGMax."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter

from benchmarks.datasets import samples
from benchmarks.harness import print_table, seconds
from benchmarks.peers import peer_python, run_peer
from spcrf.grid import SHAPES, BeliefPropagation, Graph, GridCRF, KumarHebert, draw_shape
from spcrf.grid.objectives import LOSSES

CAMVID_VOID = 11
PLAIN_FEATURES = KumarHebert(scales=())
SIZE = 512
AGREEMENT = 1e-3

# PGMax has no stopping rule, so it is given the fewest iterations that reach its own fixed point.
PGMAX = """
import json, sys, time
import jax, numpy as np
from pgmax import fgraph, fgroup, infer, vgroup

problem, agreement = np.load(sys.argv[1]), float(sys.argv[3])
fields, couplings = problem["fields"], problem["couplings"]
variables = vgroup.NDVarArray(num_states=2, shape=fields.shape)
graph = fgraph.FactorGraph(variable_groups=variables)
nodes = variables[:]
graph.add_factors(fgroup.PairwiseFactorGroup(
    variables_for_factors=[[nodes[i], nodes[j]] for i, j in problem["edges"].tolist()],
    log_potential_matrix=couplings[:, None, None] * np.array([[1.0, -1], [-1, 1]]),
))
bp = infer.build_inferer(graph.bp_state, backend="bp")
start = bp.init(evidence_updates={variables: np.stack([-fields, fields], axis=1)})
advance = jax.jit(lambda arrays, n: bp.run(arrays, n, 0.0, 1.0), static_argnums=1)
positive = jax.jit(lambda arrays: infer.get_marginals(bp.get_beliefs(arrays))[variables][:, 1])

arrays, history = start, [np.asarray(positive(start))]
while len(history) < 2 or np.abs(history[-1] - history[-2]).max() > agreement / 100:
    arrays = advance(arrays, 1)
    history.append(np.asarray(positive(arrays)))
iterations = next(n for n, p in enumerate(history) if np.abs(p - history[-1]).max() <= agreement)

parts = start.log_potentials, start.ftov_msgs, start.evidence
solve = jax.jit(lambda *parts: positive(advance(type(start)(*parts), iterations)))
solve = solve.lower(*parts).compile()
times = []
for _ in range(2):
    began = time.perf_counter()
    result = np.asarray(solve(*parts))
    times.append(time.perf_counter() - began)
np.save(sys.argv[2], result)
print(json.dumps({"seconds": min(times), "iterations": iterations}))
"""


def run(data: Path) -> None:
    print_table(
        "Noisy shapes, sigma 1: test error, %",
        ["Shape", "3 x 3 median", "Defaults", "Ratio", "No scales", "Ratio"],
        shapes(),
    )
    print_table(
        "DRF denoising: test error, %",
        ["Noise", "Logistic", "DRF (pseudo-likelihood)", "Conditional likelihood", "Defaults"],
        denoising(),
    )
    print_table(
        "CamVid, sky from colour: error, %",
        ["Objective", "Training", "Test"],
        sky(data / "camvid"),
    )
    print_table(
        f"Belief propagation on {SIZE} x {SIZE}",
        ["PGMax, ms", "Iterations", "spcrf, ms", "Sweeps", "Speed-up", "Largest difference"],
        speed(),
    )


def error(crf: GridCRF, images: np.ndarray, masks: np.ndarray, training: int) -> float:
    crf.fit(images[:training], masks[:training])
    return 100 * (1 - crf.score(images[training:], masks[training:]))


def shapes() -> Iterator[list[object]]:
    """Train on 50 noisy copies of each shape, and test on 200 more."""
    rng = np.random.default_rng(0)
    for name, size in [*((name, 32) for name in SHAPES), ("x", 64)]:
        masks = np.stack([draw_shape(name, size)] * 250)
        images = masks + rng.normal(size=masks.shape)
        medians = median_filter(images[50:], 3, axes=(1, 2))
        median = 100 * float(np.mean(medians * masks[50:] < 0))
        ours = error(GridCRF(), images, masks, 50)
        plain = error(GridCRF(PLAIN_FEATURES), images, masks, 50)
        yield [f"{name}, {size} x {size}", median, ours, ours / median, plain, plain / median]


def denoising() -> Iterator[list[object]]:
    """Corrupt four 64 x 64 pictures 50 times each, and train on 10 more copies of the first."""
    rng = np.random.default_rng(0)
    names = ["x"] * 10 + ["x", "disc", "ring", "blobs"] * 50
    masks = np.stack([draw_shape(name, 64) > 0 for name in names])
    # Each class is an even mixture of two Gaussians, and the mixtures overlap.
    modes = np.array([[0.08, 0.46], [0.55, 0.42]])
    deviations = np.array([[0.03, 0.03], [0.02, 0.10]])
    picks = masks.astype(int), rng.integers(2, size=masks.shape)
    noises = {
        "Gaussian, sigma 0.3": masks + rng.normal(0, 0.3, masks.shape),
        "Gaussian, sigma 0.5": masks + rng.normal(0, 0.5, masks.shape),
        "Bimodal": rng.normal(modes[picks], deviations[picks]),
    }
    models = [
        *(GridCRF(PLAIN_FEATURES, objective=o) for o in ("logistic", "pseudo", "conditional")),
        GridCRF(),
    ]
    for noise, images in noises.items():
        yield [noise, *(error(crf, images, masks, 10) for crf in models)]


def sky(folder: Path) -> Iterator[list[object]]:
    """Train on every fifth street scene at half size, and test on the others."""
    scenes = [
        (
            scene.image[::2, ::2],
            np.where(scene.truth == CAMVID_VOID, 255, scene.truth == 0)[::2, ::2],
        )
        for scene in samples(folder)
    ]
    training = list(zip(*scenes[::5], strict=True))
    del scenes[::5]
    test = list(zip(*scenes, strict=True))
    for objective in LOSSES:
        crf = GridCRF(objective=objective).fit(*training)
        yield [objective, 100 * (1 - crf.score(*training)), 100 * (1 - crf.score(*test))]


def speed() -> Iterator[list[object]]:
    """Time both to convergence on a noisy picture, with a different coupling on every edge."""
    rng = np.random.default_rng(0)
    graph = Graph.lattice(SIZE, SIZE)
    fields = (np.tile(draw_shape("x", 64), (8, 8)) + rng.normal(size=(SIZE, SIZE))).ravel()
    couplings = rng.uniform(0.3, 0.7, len(graph.edges))

    # PGMax declares TensorFlow and Jupyter, which it does not use here, and fails on newer JAX.
    needs = ["jax==0.4.30", "jaxlib==0.4.30", "numba", "typing_extensions"]
    python = peer_python("pgmax", needs, ["--no-deps", "pgmax==0.6.1"])
    with tempfile.TemporaryDirectory() as folder:
        problem, answer = Path(folder, "problem.npz"), Path(folder, "answer.npy")
        np.savez(problem, edges=graph.edges, fields=fields, couplings=couplings)
        peer = run_peer(python, PGMAX, problem, answer, AGREEMENT)
        theirs = np.load(answer)

    infer = BeliefPropagation()
    beliefs = infer(graph, fields, couplings)
    (ours,) = seconds(lambda: infer(graph, fields, couplings))
    difference = np.abs((1 + beliefs.means) / 2 - theirs).max()
    yield [
        1000 * peer["seconds"],
        peer["iterations"],
        1000 * ours,
        beliefs.sweeps,
        peer["seconds"] / ours,
        f"{difference:.1e}",
    ]
