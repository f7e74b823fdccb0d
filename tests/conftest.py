from importlib.resources import files

import pytest

import hierarq


@pytest.fixture(scope="session")
def taxi(tmp_path_factory):
    """The MAXQ taxi, trained to the optimum and saved."""
    hierarchy = hierarq.load(str(files("hierarq.examples") / "taxi_maxq.hq"))
    return hierarq.train(
        hierarchy, 20_000, out=tmp_path_factory.mktemp("runs") / "taxi", progress=False
    )
