"""`simulate` on a recording that lost some of its rows."""

from octavo.recordings import format_recording, read_recording
from support import bench


def test_the_chip_judges_the_stretches_on_either_side_of_a_gap_apart(octavo, tmp_path):
    model, table, capture = bench.shake_detector(), tmp_path / "in.csv", tmp_path / "run.bin"
    model.save(tmp_path / "model.json")
    lines = format_recording(model, bench.shakes(4)).splitlines(keepends=True)
    del lines[len(lines) // 3 : len(lines) // 3 + 7]
    table.write_text("".join(lines))
    octavo("build", tmp_path / "model.json", "--board", "uno", "-o", tmp_path / "uno")
    octavo("simulate", tmp_path / "uno", table, "-o", capture)
    octavo("validate", tmp_path / "model.json", capture)
    given, taken = (read_recording(at, model, lambda note: None) for at in (table, capture))
    assert len(given) == len(taken) == 2
    for run, played in zip(given, taken, strict=True):
        assert played.counts[: len(run)].tolist() == run.counts.tolist()
