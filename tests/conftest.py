import os
from pathlib import Path

import pytest

from structsparse._native import core


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, for tests marked ``realdata``."""
    folder = os.environ.get("STRUCTSPARSE_DATA")
    if not folder:
        pytest.skip("STRUCTSPARSE_DATA does not name a folder of public data")
    return Path(folder)


@pytest.fixture(params=list(core.InstructionSet), ids=lambda each: each.name)
def instruction_set(request):
    if request.param > core.best_instruction_set():
        pytest.skip(f"this processor lacks {request.param.name}")
    core.use_instruction_set(request.param)
    yield request.param
    core.use_instruction_set(core.best_instruction_set())
