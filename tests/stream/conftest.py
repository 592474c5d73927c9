import pytest

from playloop.stream.address import VARIABLE


@pytest.fixture(autouse=True, scope="module")
def no_address():
    """No test may go live on the channel of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(VARIABLE, raising=False)
        yield
