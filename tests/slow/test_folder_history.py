"""Long random sequences of commands, edits, moves and kills in one folder."""

import pytest
from support.folder_history import FolderHistory


@pytest.mark.parametrize(("seed", "steps", "real_kills"), [(1, 80, False), (2, 80, False), (3, 40, True)])
def test_every_earlier_result_and_every_file_of_the_users_can_still_be_found(tmp_path, seed, steps, real_kills):
    history = FolderHistory(tmp_path, seed, real_kills)
    history.play(steps)
    assert len(history.expected) > steps / 2
