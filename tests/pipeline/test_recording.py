"""Recordings that are joined end to end."""

import numpy as np

from octavo.pipeline.recording import Recording, joined


def test_lines_stay_with_their_samples_when_only_some_recordings_have_them():
    bare = Recording("bare", np.int16([[1], [2]]))
    wired = Recording("wired", np.int16([[3]]), np.uint16([5]))
    whole = joined([bare, wired, bare])
    assert whole.counts.ravel().tolist() == [1, 2, 3, 1, 2]
    assert whole.lines.tolist() == [0, 0, 5, 0, 0]
    assert joined([bare, bare]).lines is None
