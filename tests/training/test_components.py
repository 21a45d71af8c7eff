import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage

from evalbench.kit import VOID, largest_parts


def by_scipy(labels, classes):
    """Of two largest parts, the one that ends later."""
    kept = np.minimum(labels, 0)
    for label in range(1, classes):
        parts, count = ndimage.label(labels == label, np.ones((3, 3)))
        pixels = [np.flatnonzero(parts == part) for part in range(1, count + 1)]
        kept.flat[max(pixels, key=lambda one: (len(one), one[-1]), default=[])] = label
    return kept


@pytest.mark.parametrize("cells", [(2, 3), (9, 7), (48, 64)])
def test_the_largest_parts_are_scipys(cells):
    coarse = np.random.default_rng(0).normal(size=(12, *cells, 4)) + np.array([0, 1, 0.5, -0.5])
    labels = np.stack([cv2.resize(one, (64, 48)).argmax(2) for one in coarse])
    labels[::2, 20:22] = VOID
    found = largest_parts(torch.from_numpy(labels), 4).numpy()
    assert (found != labels).any()
    assert np.array_equal(found, [by_scipy(one, 4) for one in labels])


@pytest.mark.parametrize("turns", range(4))
def test_a_path_that_winds_through_the_image_is_one_part(turns):
    path = torch.zeros(127, 127, dtype=torch.int16)
    path[::2], path[1::4, -1], path[3::4, 0] = 1, 1, 1
    path = path.rot90(turns)[None]
    assert torch.equal(largest_parts(path, 2), path)
