import subprocess

import pytest

from tests.examples.integrations import EXAMPLES, INTEGRATIONS
from tests.support.service import SWITCHYARD


@pytest.mark.parametrize("directory", [EXAMPLES, INTEGRATIONS], ids=lambda directory: directory.name)
def test_every_example_has_cases_that_pass(directory):
    # Given a definition, the command fails if it has no cases.
    result = subprocess.run([SWITCHYARD, "test", *directory.glob("*.yaml")], capture_output=True, text=True)

    assert result.returncode == 0, result.stdout + result.stderr


def test_default_examples_have_no_triggers_or_external_effects():
    sources = {path.name: path.read_text() for path in EXAMPLES.glob("*.yaml")}

    assert "hello.yaml" in sources
    for word in ("triggers:", "type: http", "type: email", "type: task"):
        assert [name for name, source in sources.items() if word in source] == []
