import pytest

from playwise.core.errors import PlaywiseError


@pytest.fixture
def file(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write(content, name="plays.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def refusal():
    """The message with which a call is refused."""

    def message(function, *arguments, **options):
        with pytest.raises(PlaywiseError) as refused:
            function(*arguments, **options)
        return str(refused.value)

    return message
