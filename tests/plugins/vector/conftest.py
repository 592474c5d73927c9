import logging

import pytest


@pytest.fixture
def said(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("playloop"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("playloop"), "propagate", False)
    return caplog
