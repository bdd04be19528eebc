import pytest


@pytest.fixture(autouse=True)
def _brief_onvif_waits(monkeypatch):
    """The fake's position is never late, so a short stillness is rest. Other processes keep the defaults."""
    monkeypatch.setattr("oculo_motor.drivers.onvif.Onvif.start_s", 0.2)
    monkeypatch.setattr("oculo_motor.drivers.onvif.Onvif.still_s", 0.05)
