import subprocess

from tests.cli.terminal import get_clean_environment


def run_command(*command, **options):
    result = subprocess.run(
        command, capture_output=True, text=True, **{"env": get_clean_environment()} | options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
