import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, for tests marked ``realdata``."""
    folder = os.environ.get("STRUCTSPARSE_DATA")
    if not folder:
        pytest.skip("STRUCTSPARSE_DATA does not name a folder of public data")
    return Path(folder)
