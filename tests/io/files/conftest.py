import pytest

from greenlane.io.sources import Reading, open_table


@pytest.fixture
def opened(tmp_path):
    def save_and_open(content, name="in.csv", **reading):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, hints=["score", "correct", "total"], reading=Reading(**reading))

    return save_and_open
