"""One real server, driven over HTTP. The tests of training come last, since they change what it serves."""

import csv
import json
import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import nibabel
import numpy as np
import psutil
import pytest
import SimpleITK
import torch

from monai_ext.api.predictor import Predictor
from monai_ext.bundle import launch
from monai_ext.cli import main
from monai_ext.data.datalist import load_datalist
from monai_ext.label_app import server as server_module
from monai_ext.label_app.served_model import ServedModel
from monai_ext.locations import BUNDLE
from monai_ext.runs.model import Model
from monai_ext.tracking.store import Store
from tests.docs.pages import ROOT, blocks
from tests.label_app.servers import MODEL, fill_studies, running, save_like, voxels, wait_for
from tests.label_app.slicer import Slicer

NAMES = {"IRF": 1, "SRF": 2, "PED": 3, "SHRM": 4}
LABELLED = ["eye01", "eye02", "eye03"]
INFER = f"/infer/{MODEL}"


def masks_of(run, scans, folder):
    launch.predict(scans, run, folder)
    return {path.name.removesuffix("_seg.nii.gz"): voxels(path) for path in folder.glob("*_seg.nii.gz")}


def installed_files():
    folders = BUNDLE, Path(server_module.__file__).parent
    return {path for folder in folders for path in folder.rglob("*") if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def entries(home, tiny_list):
    """Eight different scans. The folder's name would be code in a config."""
    found = fill_studies(home / "$studies #1", tiny_list)
    scan = found["eye01"].image
    save_like(voxels(scan)[::-1], scan, home / "$studies #1" / "eye08.nii.gz")
    return found


@pytest.fixture(scope="module")
def expected(home, entries, trained_run):
    return masks_of(trained_run, sorted((home / "$studies #1").glob("*.nii.gz")), home / "predicted")


@pytest.fixture(scope="module")
def server(home, expected, trained_run):
    before = installed_files()
    with running(trained_run, home / "$studies #1", dict(os.environ)) as started:
        yield started
    assert started.process.returncode == 0
    assert "Traceback" not in (home / "server.log").read_text()
    assert not list(started.temporary.rglob("*.n*"))
    assert installed_files() == before


def assert_eight_clients_get(server, expected):
    def infer(name):
        path, _ = server.client(name).infer(MODEL, name, {})
        return voxels(path)

    assert len({mask.tobytes() for mask in expected.values()}) == len(expected) == 8
    with ThreadPoolExecutor(8) as clients:
        for name, mask in zip(expected, clients.map(infer, expected), strict=True):
            assert np.array_equal(mask, expected[name]), name


def test_info_offers_a_3d_model_with_its_classes(server):
    info = server.client().info()
    assert info["labels"] == [*NAMES, "ignore"]
    assert {"type": "segmentation", "dimension": 3, "labels": NAMES}.items() <= info["models"][MODEL].items()
    assert list(info["strategies"]) == ["least_sure", "random"]
    assert info["trainers"][MODEL]["config"].keys() == {"max_epochs", "epoch_length", "learning_rate"}
    assert not server.client().auth_enabled()


def test_it_listens_on_loopback_only(server):
    assert server.url.startswith("http://127.0.0.1:")


def test_eight_clients_each_get_the_mask_of_predict(server, expected):
    assert_eight_clients_get(server, expected)


def test_slicer_gets_nrrd_on_the_grid_of_the_scan(server, entries, expected):
    path, answer = server.client().infer(MODEL, "eye01", {"result_extension": ".nrrd", "result_dtype": "uint8"})
    mask, scan = SimpleITK.ReadImage(path), SimpleITK.ReadImage(entries["eye01"].image)
    assert (Path(path).suffix, mask.GetPixelID(), answer["label_names"]) == (".nrrd", SimpleITK.sitkUInt8, NAMES)
    assert np.array_equal(SimpleITK.GetArrayFromImage(mask).T, expected["eye01"])
    for part in ("GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(mask, part)() == pytest.approx(getattr(scan, part)())


def test_a_scan_can_come_with_the_request_or_in_a_session(server, entries, expected, home):
    client, scan = server.client(), str(entries["eye02"].image)
    assert np.array_equal(voxels(client.infer(MODEL, "", {}, file=scan)[0]), expected["eye02"])
    SimpleITK.WriteImage(SimpleITK.ReadImage(scan), nrrd := str(home / "lent.nrrd"))
    session = client.create_session(nrrd)["session_id"]
    assert np.array_equal(voxels(client.infer(MODEL, "Volume 1", {}, session_id=session)[0]), expected["eye02"])
    client.remove_session(session)
    assert server.request("POST", INFER, params={"session_id": session}).status_code == 404


def test_an_id_is_never_taken_for_a_file_in_the_working_directory(server, home, expected):
    (home / "eye03").touch()
    assert np.array_equal(voxels(server.client().infer(MODEL, "eye03", {})[0]), expected["eye03"])


def test_next_sample_is_the_least_sure_scan_that_nobody_else_has(server, expected, trained_run):
    predictor = Predictor(trained_run)
    doubts = {}
    for name in expected:
        doubts[name] = predictor.run(predictor.read(server.studies / f"{name}.nii.gz")).doubtful_mm2
    first, second, *_ = sorted(doubts, key=lambda name: -np.mean(doubts[name]))

    sample = server.client("ann").next_sample("least_sure", {})
    assert (sample["id"], sample["bscans"]) == (first, np.argsort(-doubts[first], kind="stable")[:5].tolist())
    assert sample["doubt_mm2"] == pytest.approx(np.mean(doubts[first]), 1e-4)
    assert server.client("bob").next_sample("least_sure", {})["id"] == second
    assert server.client("ann").next_sample("least_sure", {})["id"] == first
    assert server.client().next_sample("random", {})["id"] in expected
    download = server.request("GET", "/datastore/image", params={"image": first})
    assert download.content == Path(sample["path"]).read_bytes()


def test_a_damaged_scan_is_named_and_passed_over(server):
    (server.studies / "Damaged.NII").write_bytes(b"no scan")
    try:
        [problem] = server.client().next_sample("least_sure", {})["unreadable"]
        assert "Damaged.NII" in problem
        assert server.request("POST", INFER, params={"image": "Damaged"}).status_code == 400
    finally:
        (server.studies / "Damaged.NII").unlink()


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://page.example", "Content-Type": "text/plain"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example:8000"},
        {"Host": "127.0.0.1.rebound.example"},
    ],
)
def test_a_web_page_cannot_drive_it(server, headers):
    for method, path in (("GET", "/info/"), ("POST", "/train/"), ("OPTIONS", "/train/")):
        answer = server.request(method, path, headers=headers)
        assert answer.status_code == 403
        assert "access-control-allow-origin" not in answer.headers


def test_a_request_past_the_limit_is_refused_before_it_is_sent(server):
    connection = HTTPConnection(server.url.removeprefix("http://"))
    headers = {"Content-Type": "multipart/form-data; boundary=x", "Content-Length": str(2**33)}
    connection.request("PUT", "/datastore/", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()


def test_bad_requests_get_a_clear_answer_and_change_nothing(server, entries, home):
    outside = Path(shutil.copy(entries["eye01"].image, home / "outside.nii.gz"))
    scan, other = outside.read_bytes(), entries["eye02"].image.read_bytes()
    small = Path(save_like(np.zeros((8, 8, 2), np.uint8), outside, home / "small.nii.gz")).read_bytes()
    nines = Path(save_like(np.full_like(voxels(outside), 9), outside, home / "nines.nii.gz")).read_bytes()
    detached = f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 2 2 2\nencoding: raw\ndata file: {outside}\n\n"
    code = f"$open({str(home / 'ran')!r}, 'w')"

    def form(**fields):
        return {"data": {"params": json.dumps(fields)}}

    def upload(field, content, name="scan.nii.gz"):
        return {"files": {field: (name, content)}}

    cases = [
        ("POST", f"{INFER}?image=nobody", {}, 404, "no scan 'nobody'"),
        ("POST", INFER, {}, 404, "no scan"),
        ("POST", f"{INFER}?image={outside}", {}, 404, "no scan"),
        ("POST", f"{INFER}?image=../outside", {}, 404, "no scan"),
        ("POST", f"{INFER}?session_id=../..", {}, 422, "session_id"),
        ("POST", "/infer/other?image=eye01", {}, 404, "no model 'other'"),
        ("POST", f"{INFER}?image=eye01&output=dicom_seg", {}, 422, "output"),
        ("POST", f"{INFER}?image=eye01", form(image=str(outside)), 422, '"image"'),
        ("POST", f"{INFER}?image=eye01", form(model_filename="other.pt"), 422, "model_filename"),
        ("POST", f"{INFER}?image=eye01", form(result_extension="/../x.nii"), 422, "result_extension"),
        ("POST", f"{INFER}?image=eye01", {"data": {"params": "{"}}, 422, "Invalid JSON"),
        ("POST", INFER, upload("file", scan[:2000]), 400, "the uploaded scan: is"),
        ("POST", INFER, upload("file", scan, "scan.exe"), 400, "scan.exe: send a .nii.gz"),
        ("POST", INFER, upload("file", detached, "scan.nrrd"), 400, "names another file"),
        ("PUT", "/session/", upload("files", b"junk"), 400, "the uploaded scan"),
        ("PUT", "/session/?uncompress=true", upload("files", scan), 400, "archive"),
        ("PUT", "/datastore/?image=../escaped", upload("file", scan), 400, "cannot name a scan"),
        ("PUT", "/datastore/?image=junk", upload("file", b"junk"), 400, "the uploaded scan"),
        ("PUT", "/datastore/?image=eye01", upload("file", other), 409, "already"),
        ("PUT", "/datastore/label?image=nobody", upload("label", small), 404, "no scan"),
        ("PUT", "/datastore/label?image=eye01&tag=../..", upload("label", small), 422, "tag"),
        ("PUT", "/datastore/label?image=eye01", upload("label", small), 400, "the uploaded label"),
        ("PUT", "/datastore/label?image=eye01", upload("label", nines), 400, "unknown label value 9"),
        ("GET", "/datastore/image?image=../outside", {}, 404, "no scan"),
        ("DELETE", "/datastore/image?id=eye01", {}, 405, "Not Allowed"),
        ("POST", "/activelearning/other", {}, 404, "least_sure or random"),
        ("POST", "/activelearning/least_sure", {"json": {"strategy": code}}, 422, "strategy"),
        ("POST", f"/train/{MODEL}", {"json": {"max_epochs": code}}, 422, "max_epochs"),
        ("POST", f"/train/{MODEL}", {"json": {"max_epochs": 0}}, 422, "max_epochs"),
        ("POST", f"/train/{MODEL}", {"json": {"initialize": code}}, 422, "initialize"),
        ("POST", f"/train/{MODEL}", {"json": {"client_id": code}}, 400, "two labelled scans"),
        ("GET", "/train/", {}, 404, "No training"),
    ]
    server.client().info()
    before = sorted(home.rglob("*.n*"))
    for method, path, arguments, status, message in cases:
        answer = server.request(method, path, **arguments)
        assert (answer.status_code, message in answer.json()["detail"]) == (status, True), (path, answer.text)
    assert sorted(home.rglob("*.n*")) == before
    assert not (home / "ran").exists()


def test_an_uploaded_scan_joins_the_studies(server, entries, expected):
    client = server.client()
    for _ in range(2):
        assert client.upload_image(str(entries["eye02"].image), "visit 1.2") == {"image": "visit 1.2"}
    assert np.array_equal(voxels(client.infer(MODEL, "visit 1.2", {})[0]), expected["eye02"])
    (server.studies / "visit 1.2.nii.gz").unlink()
    assert client.datastore()["objects"].keys() == expected.keys()


def test_submitted_segments_count_by_name(server, entries, home):
    client, truth = server.client(), voxels(entries["eye01"].label)
    reordered = np.array([0, 4, 3, 2, 1], np.int16)[truth]
    reordered[:10] = 5
    segments = [{"name": name, "idx": index} for index, name in enumerate(["shrm", "PED", "SRF", "IRF", "ignore"], 1)]
    label = save_like(reordered, entries["eye01"].image, home / "slicer.nii.gz")
    client.save_label("eye01", label, params={"label_info": segments, "bscans": [1, 2, 3]})
    wanted = np.full_like(truth, 255)
    wanted[10:, :, 1:4] = truth[10:, :, 1:4]
    assert np.array_equal(voxels(client.download_label("eye01", "final")), wanted)

    with pytest.raises(Exception, match=r"400.*holds the segment .*Segment_5"):
        client.save_label("eye01", label, params={"label_info": [*segments[:4], {"name": "Segment_5", "idx": 5}]})
    assert np.array_equal(voxels(client.download_label("eye01", "final")), wanted)


def test_the_answer_has_the_status_and_the_volumes_of_predict(server, expected, home):
    with (home / "predicted/scans.csv").open(encoding="utf-8-sig") as table:
        scans = {Path(row["image"]).name: row for row in csv.DictReader(table)}
    with (home / "predicted/volumes.csv").open(encoding="utf-8-sig") as table:
        volumes = {(Path(row["image"]).name, row["class"]): row["volume_nl"] for row in csv.DictReader(table)}
    for name in ("eye01", "eye04"):
        answer, row = server.client().infer(MODEL, name, {})[1], scans[f"{name}.nii.gz"]
        assert (answer["status"], "; ".join(answer["reasons"])) == (row["status"], row["reasons"])
        assert list(dict.fromkeys(finding["reason"] for finding in answer["findings"])) == answer["reasons"]
        cells = {kind: volumes[f"{name}.nii.gz", kind] for kind in NAMES}
        assert answer["volumes_nl"] == pytest.approx({kind: float(c) if c else None for kind, c in cells.items()}, 1e-4)


@pytest.fixture
def slicer(server, tmp_path):
    """Connected. The scans and labels that the test adds to the studies are removed after it."""
    before = set(server.studies.rglob("*.nii.gz"))
    connected = Slicer(server, tmp_path)
    connected.connect()
    yield connected
    for path in set(server.studies.rglob("*.nii.gz")) - before:
        path.unlink()


def test_slicer_takes_a_sample_runs_corrects_and_submits(server, slicer, expected):
    name = slicer.next_sample("least_sure")["id"]
    slicer.run()
    slicer.segments["PED"][0, :4, :4] = True
    slicer.segments = {"background": slicer.segments["ignore"]} | slicer.segments
    slicer.submit_label()
    corrected = expected[name].copy()
    corrected[:4, :4, 0] = NAMES["PED"]
    assert np.array_equal(voxels(server.studies / f"labels/final/{name}.nii.gz"), corrected)


@pytest.mark.parametrize("ends_at_origin", [False, True])
def test_slicer_reverses_a_left_handed_scan_and_its_label_still_fits(server, slicer, entries, expected, ends_at_origin):
    image = nibabel.load(entries["eye02"].image)
    affine = image.affine @ np.diag([1, 1, -1, 1])
    if ends_at_origin:
        affine[2, 3] = -affine[2, 2] * (image.shape[2] - 1)
    left = nibabel.Nifti1Image(np.asarray(image.dataobj), affine)
    left.header.set_xyzt_units("mm")
    nibabel.save(left, server.studies / "left.nii.gz")

    slicer.open(server.studies / "left.nii.gz", "left")
    slicer.run()
    assert np.array_equal(slicer.segments["IRF"].T, expected["eye02"][..., ::-1] == NAMES["IRF"])
    slicer.submit_label()
    assert np.array_equal(voxels(server.studies / "labels/final/left.nii.gz"), expected["eye02"])


def test_two_patients_with_one_dicom_name_are_never_mixed_up(server, slicer, entries, expected):
    slicer.open(entries["eye02"].image, "2: Volume IR")
    slicer.run()
    slicer.submit_label()

    slicer.open(entries["eye03"].image, "2: Volume IR")
    with pytest.raises(Exception, match=r"409.*rename the volume"):
        slicer.run()
    slicer.node_name = "2: Volume IR w/ fluid"
    with pytest.raises(Exception, match=r"409.*press Upload Volume"):
        slicer.run()  # it sends the scan under the new name, but asks for the old one's mask
    slicer.upload_volume()
    slicer.run()
    slicer.submit_label()
    for name, image_id in (("eye02", "2_ Volume IR"), ("eye03", "2_ Volume IR w_ fluid")):
        assert np.array_equal(voxels(server.studies / f"labels/final/{image_id}.nii.gz"), expected[name])


def submit(server, labels):
    for name in LABELLED:
        scan = server.studies / f"{name}.nii.gz"
        server.client().save_label(name, save_like(labels[name], scan, server.studies.parent / "label.nii.gz"))


def train(server, **fields):
    server.client().train_start(MODEL, fields)
    wait_for(lambda: not server.client().train_status(check_if_running=True))
    task = server.client().train_status()
    assert task["status"] == "DONE", task["details"]
    return server.studies / "runs" / task["id"], task["result"]


def dice(mask, truth):
    pairs = [(mask == value, truth == value) for value in np.unique(truth)[1:]]
    return np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs])


def mlflow_status(run):
    client, _ = Store(run.parent).open("segclr-oct")
    return client.get_run((run / "mlflow_run_id.txt").read_text().strip()).info.status


def test_training_shows_progress_serves_meanwhile_and_stops(server, slicer, expected):
    submit(server, expected)
    client = server.client()
    task = slicer.train(max_epochs=1000, epoch_length=2)
    assert server.request("POST", f"/train/{MODEL}").status_code == 429
    wait_for(lambda: client.info()["train_stats"][MODEL]["epoch"] or not client.train_status(True))
    assert client.info()["train_stats"][MODEL]["total_epochs"] == 1000
    assert_eight_clients_get(server, expected)
    slicer.connect()
    assert slicer.is_training

    assert client.train_stop()["status"] == "STOPPED"
    run = server.studies / "runs" / task["id"]
    assert mlflow_status(run) == "KILLED"
    listed = load_datalist(run.with_suffix(".datalist.json"))
    assert sorted(entry.subject for entry in listed.training + listed.validation) == LABELLED
    assert {entry.subject for entry in listed.unlabeled} == expected.keys() - set(LABELLED)


def test_a_worse_model_is_not_served(server, expected, trained_run, home):
    submit(server, expected)  # the served model is perfect on its own masks
    run, result = train(server, max_epochs=1, epoch_length=4, learning_rate=0.05)
    [name] = result["validation"]
    new = masks_of(run, [server.studies / f"{name}.nii.gz"], home / "worse")[name]
    assert (result["promoted"], result["dice_before"]) == (False, 1)
    assert result["dice_after"] == pytest.approx(dice(new, expected[name]))
    assert server.client().info()["served"]["model_id"] == Model(trained_run).id


def test_a_model_that_is_no_worse_is_served_from_then_on(server, expected, trained_run, home):
    renamed = {name: np.array([0, 2, 3, 4, 1], np.uint8)[mask] for name, mask in expected.items()}
    submit(server, renamed)  # the served model gets no voxel of these right
    old_id = Model(trained_run).id
    run, result = train(server, max_epochs=1, epoch_length=10)
    [name] = result["validation"]
    new = masks_of(run, [server.studies / f"{name}.nii.gz"], home / "better")[name]
    assert (result["promoted"], result["dice_before"]) == (True, 0)
    assert result["dice_after"] == pytest.approx(dice(new, renamed[name]))
    assert not np.array_equal(new, expected[name])
    assert np.array_equal(voxels(server.client().infer(MODEL, name, {})[0]), new)

    assert mlflow_status(run) == "FINISHED"
    assert Model(run).description["network"] == Model(trained_run).description["network"]
    assert Model(run).record["settings"]["init_from"] == old_id
    assert Model(trained_run).id == old_id
    assert ServedModel(trained_run, run.parent).predictor.id == Model(run).id  # as after a restart


def test_the_manuals_client_starts_a_training_whose_kill_is_reported_and_changes_nothing(server):
    client = server.client()
    served = client.info()["served"]
    [code] = [text for language, text in blocks(ROOT / "docs/serve.md") if language == "python"]
    exec(code.replace("http://127.0.0.1:8000", server.url), {})
    [training] = psutil.Process(server.process.pid).children()
    training.kill()
    wait_for(lambda: not client.train_status(check_if_running=True))
    task = client.train_status()
    assert (task["status"], "signal 9" in task["details"][-1]) == ("ERROR", True)
    assert client.info()["served"] == served


@pytest.mark.parametrize(
    ("fault", "message"),
    [("missing", "no weights"), ("mismatched", "do not fit"), ("port", "Cannot listen"), ("taken", "another server")],
)
def test_a_fault_stops_the_start(server, trained_run, tmp_path, capsys, fault, message):
    run = shutil.copytree(trained_run, tmp_path / "run")
    if fault == "missing":
        (run / "models/model.pt").unlink()
    if fault == "mismatched":
        torch.save({"weight": torch.zeros(1)}, run / "models/model.pt")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1] if fault == "port" else 0
        assert main(["serve", "--model", str(run), "--studies", str(server.studies), "--port", str(port)]) == 1
    assert message in capsys.readouterr().err
