import pytest

from switchyard.effects.errors import AttemptError


async def expect_attempt_error(attempt):
    with pytest.raises(AttemptError) as caught:
        await attempt
    return caught.value


def classify_error(error):
    return error.status, error.code, error.retryable
