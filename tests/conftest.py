import subprocess

import pytest
from hypothesis import settings

from benchmarks.harness import SPARKGRADE, Served, clean_environment
from sparkgrade import Classifier
from sparkgrade.simulator.campaign import simulate
from tests.lamp import lamp_frames

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def steels():
    """Heats and days that the shipped models have not seen."""
    return simulate(days=4, frames_per_heat=5, seed=77)


@pytest.fixture(scope="session")
def steels_file(steels, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "steels.npz"
    steels.save(path)
    return path


@pytest.fixture(scope="session")
def demo():
    return Classifier.load("demo-gru")


@pytest.fixture
def frame(steels):
    """A good frame of ZBG217a."""
    return steels.counts[steels.grade == "ZBG217a"][0].copy()


@pytest.fixture(scope="session")
def served():
    with Served("--model", "demo-gru") as service:
        yield service


@pytest.fixture(scope="session")
def lamp_model(tmp_path_factory):
    """A bundle for a small instrument that shares nothing with the simulator."""
    from sparkgrade_training.pipeline import train

    folder = tmp_path_factory.mktemp("models") / "lamp"
    train([lamp_frames("ABC", frames=120)], name="lamp", device="cpu").save(folder)
    return folder


@pytest.fixture(scope="session")
def run():
    def run_command(*arguments, env=None, fails=False):
        command = [*SPARKGRADE, *map(str, arguments)]
        done = subprocess.run(
            command, capture_output=True, encoding="utf-8", env=clean_environment(env), timeout=120
        )
        assert "Traceback" not in done.stderr
        assert bool(done.returncode) == fails, done.stderr
        return done

    return run_command
