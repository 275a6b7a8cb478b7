import logging
from types import SimpleNamespace

from slm.io import progress
from slm.io.errors import first_few, warn


def test_a_warning_starts_with_what_is_known_of_its_place(caplog):
    warn("100% odd.", "a.txt", 3)
    warn("odd.", "a.txt")
    warn("Odd.")
    assert caplog.messages == ["a.txt:3: 100% odd.", "a.txt: odd.", "Odd."]


def test_a_long_list_is_cut_and_counted():
    assert [first_few("abc", most) for most in (1, 3)] == ["a and 2 more", "a, b, c"]


def test_a_tick_is_heard_only_after_a_silence(caplog, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: seconds)
    monkeypatch.setattr(progress, "time", clock)
    monkeypatch.setattr(progress, "_last_spoke", 0)
    caplog.set_level(logging.INFO, "slm")
    for seconds in (10, 31, 40, 62):
        progress.tick(str(seconds))
    assert caplog.messages == ["31", "62"]
