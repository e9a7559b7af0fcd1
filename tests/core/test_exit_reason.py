import pytest

from modelyard._runtime.exit_reason import exit_reason_in


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (b'{"event": "serving"}\n{"event": "no artifact"}\n\n', "no artifact"),
        (b'{"event": "gave up", "error": "disk full"}\n', "gave up: disk full"),
        (b'{"level": "error"}', '{"level": "error"}'),
        (b"Traceback\n137", "137"),
        (b"Aborted \xff", "Aborted \ufffd"),
        (b"", "it logged nothing"),
        (None, "it logged nothing"),
    ],
)
def test_the_last_line_of_any_log_gives_a_reason(tmp_path, log, words):
    if log is not None:
        (tmp_path / "log").write_bytes(log)

    assert exit_reason_in(tmp_path / "log") == words
