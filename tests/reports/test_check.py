import tracemalloc

from monai_ext.reports.check import SAMPLES, run_check
from monai_ext.simulation.phantom import phantom_volume
from tests.data.scans import block, case, speckle, write_list, write_nifti


def test_a_sound_list_is_described(tmp_path, capsys):
    training = [case(tmp_path, name, block(1) + block(2)[::-1]) for name in "ab"]
    unlabeled = [case(tmp_path, f"u{number}", domain="cirrus") for number in range(9)]
    assert run_check(write_list(tmp_path, training=training, unlabeled=unlabeled), tmp_path / "out") == 0
    printed = " ".join(capsys.readouterr().out.split())
    for expected in (
        "Domain source training 1 scan of 1 subject validation 1 scan of 1 subject",
        "A-scans 24, every 0.02 mm depth 32, every 0.005 mm B-scans 4, every 0.1 mm",
        "graded B-scans 8 of 8",
        "class SRF in 2 scans; graded volume 0.4 nL",
        "Domain cirrus unlabeled 9 scans of 9 subjects",
        "No problems in 11 scans.",
    ):
        assert expected in printed
    page = (tmp_path / "out/check.html").read_text()
    assert page.count("data:image/jpeg") == 2 + SAMPLES
    assert "default-src 'none'" in page


def test_structural_and_file_problems_come_together(tmp_path, capsys):
    write_nifti(tmp_path / "second.nii", block(8))
    training = [
        case(tmp_path, "sound", subject="p", other_labels=["second.nii"]),
        case(tmp_path, "unknown", block(7), domian="x"),
        case(tmp_path, "small", block()[:10]),
        case(tmp_path, "cut"),
        {"image": "gone.nii", "label": "second.nii"},
    ]
    path = write_list(
        tmp_path, training=training, validation=[case(tmp_path, "v", subject="p")], test=[case(tmp_path, "copy")]
    )
    cut = tmp_path / "images/cut.nii.gz"
    cut.write_bytes(cut.read_bytes()[:500])
    write_nifti(tmp_path / "images/copy.nii.gz", speckle("sound"))
    assert run_check(path, tmp_path / "out") == 1
    printed = capsys.readouterr().out
    assert "8 problems:" in printed
    for expected in (
        "unknown key 'domian'",
        "gone.nii does not exist",
        "subject 'p' is in training and validation",
        "second.nii: unknown label value 8",
        "unknown.nii.gz: unknown label value 7",
        "labels/small.nii.gz: ",
        "images/cut.nii.gz: ",
        "copy.nii.gz (test) hold the same scan",
    ):
        assert expected in printed
    assert (tmp_path / "out/check.html").read_text().count('class="error"') == 8


def test_faulty_labels_do_not_blame_the_masks(tmp_path, capsys):
    path = write_list(tmp_path, labels={"one": "IRF"}, training=[case(tmp_path, name) for name in "ab"])
    assert run_check(path, tmp_path) == 1
    assert "1 problem:" in capsys.readouterr().out


def test_an_unreadable_list_is_a_problem_too(tmp_path, capsys):
    assert run_check(tmp_path / "list.json", None) == 1
    assert "list.json: does not exist" in capsys.readouterr().out


def test_names_stay_text_in_the_page(tmp_path):
    name = "<img src=x onerror=alert(1)>"
    run_check(write_list(tmp_path, labels={1: name}, test=[case(tmp_path, name, domain=name)]), tmp_path)
    page = (tmp_path / "check.html").read_text()
    assert "<img src=x" not in page
    assert "Domain &lt;img src=x" in page


def test_memory_does_not_grow_with_the_list(tmp_path):
    voxels = phantom_volume("source", 0, shape=(192, 256, 2))[0].voxels.repeat(16, axis=2)
    images = [str(write_nifti(tmp_path / f"{number}.nii.gz", voxels, (0.03, 0.0074, 0.1))) for number in range(12)]

    def peak(count):
        path = write_list(tmp_path, unlabeled=images[:count])
        tracemalloc.start()
        try:
            assert run_check(path, tmp_path) == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few = peak(SAMPLES)
    assert peak(12) < few + 2 * voxels.nbytes
