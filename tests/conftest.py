import os
import signal

import pytest

from tests.harness import IS_SOAK, Notebook, write_project

pytest_plugins = ["tests.servers"]

_SLOW_MODULES = ("test_packaging", "test_notebooks", "test_parity", "test_endurance", "test_interrupt_storm")


def pytest_configure(config):
    config.addinivalue_line("markers", "soak: has a long form, which `scripts/dev.py soak` runs")


def pytest_collection_modifyitems(items):
    """Slow tests go first, so that no worker is left with one at the end. Long forms have no time limit."""
    items.sort(key=lambda item: item.path.stem not in _SLOW_MODULES)
    for item in items:
        if IS_SOAK and item.get_closest_marker("soak"):
            item.add_marker(pytest.mark.timeout(0), append=False)


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    """Tests see none of the user's dbt settings, and leave nothing in the user's cache."""
    # A run in the background starts with it ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("DBT_")]:
            patch.delenv(name)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        patch.setenv("DO_NOT_TRACK", "1")
        patch.setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
        yield


@pytest.fixture
def open_notebook(tmp_path, monkeypatch):
    """Starts a notebook in a folder, by default an empty one."""
    opened = []

    def start(folder=None):
        while opened:
            opened.pop().close()
        folder = folder or tmp_path / "notebooks"
        folder.mkdir(exist_ok=True)
        monkeypatch.chdir(folder)
        opened.append(Notebook())
        return opened[0]

    yield start
    while opened:
        opened.pop().close()


@pytest.fixture
def nb(open_notebook):
    """A notebook on scratch."""
    return open_notebook()


@pytest.fixture
def project(tmp_path, open_notebook):
    """Writes a project (see `write_project`) and starts a notebook in it. Its folder is `nb.root`."""

    def start(files=None, **options):
        root = write_project(tmp_path / "shop", files, **options)
        notebook = open_notebook(root)
        notebook.root = root
        return notebook

    return start
