import pytest


@pytest.fixture(autouse=True, scope="session")
def _one_torch_thread():
    """On a busy machine torch's threads spend most of their time spinning for each other."""
    import torch

    torch.set_num_threads(1)
