import pytest

from scripts.generate_files import GENERATED, ROOT


@pytest.mark.parametrize("path", GENERATED)
def test_generated_file_is_current(path):
    # Not compared in the assert: pytest takes minutes to show how two long texts differ.
    is_current = (ROOT / path).read_text(encoding="utf-8") == GENERATED[path]()

    assert is_current, f"{path} is stale; run `make generated`"
