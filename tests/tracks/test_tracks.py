import inspect
from pkgutil import resolve_name

import pytest

from evalbench.source import Lazy
from evalbench.tasks.track import BUILT_IN, Track, find_track


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_tracks_lazy_functions_take_what_the_interface_gives(name):
    lazy = {k: v for k, v in vars(type(find_track(name))).items() if isinstance(v, Lazy)}
    assert lazy
    for job, function in lazy.items():
        _, *given = inspect.signature(getattr(Track, job)).parameters
        inspect.signature(resolve_name(function.target)).bind(*given)
