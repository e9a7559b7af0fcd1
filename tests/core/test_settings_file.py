import pytest

from modelyard import InvalidInput
from modelyard._runtime.settings import read_config


def test_a_settings_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "modelyard.toml").write_bytes('home = "café"\r\n'.encode("utf-8-sig"))
    assert read_config(tmp_path / "modelyard.toml") == {"home": "café"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("```toml\nport = 1\n```", "line 1: remove the Markdown fence"),
        ("port = 1\nmax_attempts =\xa02", "line 2: replace the non-breaking space"),
    ],
)
def test_a_pasted_settings_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "modelyard.toml").write_bytes(text.encode())
    with pytest.raises(InvalidInput, match=cause):
        read_config(tmp_path / "modelyard.toml")
