"""Writes the nine files of an XQA dump with NumPy alone, for random q, k and v."""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROWS, HEAD_SIZE, TILES, TILE_KEYS = 32, 256, 4, 64
KEYS = TILES * TILE_KEYS

Array = NDArray[np.float16] | NDArray[np.float32]


def compute_stages(q: Array, k: Array, v: Array, kv_scale: float) -> dict[str, Array]:
    """Runs tiled attention in f32, with the generator's maxima and its roundings to f16."""
    scores = q.astype(np.float32) @ k.astype(np.float32).T
    qk = scores.reshape(ROWS, TILES, TILE_KEYS).transpose(1, 0, 2)
    maxima = qk.max(axis=2)
    x = np.exp(qk * np.float32(kv_scale / HEAD_SIZE**0.5) - maxima[..., None]).astype(np.float16)
    sums = x.astype(np.float32).sum(axis=2)

    peak = np.full(ROWS, -np.inf, np.float32)
    total = np.zeros(ROWS, np.float32)
    accumulator = np.zeros((ROWS, HEAD_SIZE), np.float32)
    steps = []
    for tile, values in enumerate(np.split(v.astype(np.float32), TILES)):
        previous, peak = peak, np.maximum(peak, maxima[tile])
        old, new = np.exp(previous - peak), np.exp(maxima[tile] - peak)
        weights = (new[:, None] * x[tile].astype(np.float32)).astype(np.float16)
        accumulator = old[:, None] * accumulator + weights.astype(np.float32) @ values
        total = old * total + new * sums[tile]
        steps.append(accumulator)

    return {
        "q": q.reshape(ROWS, 8, 32).transpose(1, 0, 2),
        "k": k.reshape(TILES, TILE_KEYS, 8, 32).transpose(2, 0, 1, 3),
        "v": v.reshape(8, 32, 4, 64).transpose(0, 2, 1, 3),
        "qk": qk,
        "tileRowMax": maxima,
        "x": x,
        "tileRowSum": sums,
        "acc1PerStep": np.stack(steps),
        "out": (accumulator / total[:, None] * np.float32(kv_scale)).astype(np.float16),
    }


def main() -> None:
    """Draws the inputs and writes every stage."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--largest-score", type=float, default=3.9, help="the largest |qk|")
    parser.add_argument("--kv-scale", type=float, default=1)
    parser.add_argument(
        "--flat", action="store_true", help="repeat each tile's first key and value through it"
    )
    options = parser.parse_args()

    random = np.random.default_rng(options.seed)
    q, k, v = (random.uniform(-1, 1, (rows, HEAD_SIZE)) for rows in (ROWS, KEYS, KEYS))
    if options.flat:
        k, v = (np.repeat(each[::TILE_KEYS], TILE_KEYS, axis=0) for each in (k, v))
    q *= options.largest_score / np.abs(q @ k.T).max()
    with np.errstate(all="ignore"):  # Large scores underflow, and then the output is 0 / 0.
        stages = compute_stages(
            q.astype(np.float16), k.astype(np.float16), v.astype(np.float16), options.kv_scale
        )

    options.folder.mkdir(parents=True, exist_ok=True)
    for name, array in stages.items():
        extents = "x".join(map(str, array.shape))
        array.tofile(options.folder / f"{name}_{extents}_f{8 * array.itemsize}.bin")


if __name__ == "__main__":
    main()
