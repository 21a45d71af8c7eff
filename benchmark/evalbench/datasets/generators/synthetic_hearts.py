"""A generated stand-in for ACDC: small short-axis volumes of the same patients and classes."""

from functools import partial

import cv2
import numpy as np

from evalbench.arrays import Array
from evalbench.datasets.readers.acdc import FRAMES, PATIENTS, READING, Scan
from evalbench.datasets.samples import Listing, Series
from evalbench.hashing import seed_from

VERSION = 1  # raise it whenever the pictures change
SEED = 0
SLICES = 3
RIGHT_VENTRICLE, MYOCARDIUM, LEFT_VENTRICLE = 1, 2, 3


def list_samples(name: str) -> Listing:
    scans: list[Series] = [
        Scan(patient, frame, SLICES, partial(_volume, patient, frame))
        for patient in range(1, PATIENTS + 1)
        for frame in range(1, FRAMES + 1)
    ]
    generator = f"hearts {VERSION}, seed {SEED}"
    return Listing(name, [], generator=generator, series=scans, reading=READING)


def _volume(patient: int, frame: int) -> tuple[Array, Array]:
    """From base to apex. In the second frame the heart has contracted."""
    rng = np.random.default_rng(seed_from(SEED, "heart", patient))
    rows, columns = map(int, rng.integers(72, 97, 2))
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    body = np.hypot(x, y * rng.uniform(1, 1.2)) < 0.95
    centre, turn = complex(*rng.uniform(-0.15, 0.15, 2)), rng.uniform(0, 2 * np.pi)
    place = (x + 1j * y - centre) * np.exp(1j * turn)  # the right ventricle lies along +1
    cavity, wall = rng.uniform(0.15, 0.24), rng.uniform(0.06, 0.1)
    muscle, blood = rng.uniform(0.15, 0.3), rng.uniform(0.65, 0.95)
    if frame > 1:
        cavity, wall = cavity * rng.uniform(0.6, 0.85), wall * 1.25
    images, labels = np.empty((SLICES, rows, columns)), np.zeros((SLICES, rows, columns), np.uint8)
    for image, label, taper in zip(images, labels, np.linspace(1, 0.6, SLICES), strict=True):
        inner, outer = cavity * taper, cavity * taper + wall
        label[np.hypot(place.real - outer, 0.75 * place.imag) < 0.85 * outer] = RIGHT_VENTRICLE
        label[abs(place) < outer] = MYOCARDIUM
        label[abs(place) < inner] = LEFT_VENTRICLE
        organs = cv2.resize(
            rng.uniform(0, 0.8, (9, 9)), (columns, rows), None, 0, 0, cv2.INTER_CUBIC
        )
        tissue = np.choose(label, [organs.round(1) * body, 0.9 * blood, muscle, blood])
        image[:] = cv2.GaussianBlur(tissue, (3, 3), 0.7)
    noise = np.random.default_rng(seed_from(SEED, "noise", patient, frame))
    return abs(images + noise.normal(0, 0.04, images.shape)), labels
