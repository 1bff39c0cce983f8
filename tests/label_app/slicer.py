"""The requests of 3D Slicer's plug-in, button by button, as read in MONAI Label's `main` at commit 058ddfc4.

The plug-in's client is the one of MONAI Label 0.8.5. SimpleITK stands in for Slicer's own reading and writing.
"""

import hashlib
from urllib.parse import quote_plus

import numpy as np
import SimpleITK


def as_loaded(path):
    """Slicer reverses the last axis of a left-handed volume."""
    image = SimpleITK.ReadImage(path)
    if np.linalg.det(np.reshape(image.GetDirection(), (3, 3))) > 0:
        return image
    return image[:, :, ::-1]


class Slicer:
    """On another machine than the server. `segments` maps each name to its voxels, in the order of Slicer's list."""

    def __init__(self, server, folder, name="user-xyz"):
        self.server, self.folder, self.name = server, folder, name

    @property
    def client(self):
        client = self.server.client(self.name)
        assert not client.auth_enabled()
        return client

    def connect(self):
        self.info = self.client.info()
        assert not self.info.get("config")
        [self.model] = [name for name, model in self.info["models"].items() if model["type"] == "segmentation"]
        self.is_training = self.client.train_status(True)
        self.accuracy = next(iter(self.info["train_stats"].values())).get("best_metric", 0)

    def options(self, section, name):
        """The table holds text, which the plug-in turns back into the type that it was given."""
        return {key: type(value)(str(value)) for key, value in self.info[section][name].get("config", {}).items()}

    def next_sample(self, strategy):
        sample = self.client.next_sample(strategy, self.options("strategies", strategy))
        download = self.server.request("GET", f"/datastore/image?image={quote_plus(sample['id'])}").content
        assert sample["checksum"] == f"SHA256:{hashlib.sha256(download).hexdigest()}"
        (self.folder / sample["name"]).write_bytes(download)
        assert "original" not in self.client.datastore()["objects"][sample["id"]]["labels"]
        self._show(as_loaded(self.folder / sample["name"]), sample["id"], is_local=False)
        return sample

    def open(self, path, node_name):
        """File, Add Data; or a series from the DICOM browser."""
        self._show(as_loaded(path), node_name, is_local=True)

    def upload_volume(self):
        self._upload()
        self.id = self.node_name

    def run(self):
        if self.is_local:
            self._upload()
        fields = self.options("models", self.model) | {"result_extension": ".nrrd", "result_dtype": "uint8"}
        path, answer = self.client.infer(self.model, self.id, fields, None, None, None)
        mask = SimpleITK.Resample(SimpleITK.ReadImage(path), self.volume, interpolator=SimpleITK.sitkNearestNeighbor)
        for value, name in enumerate(sorted(answer["label_names"], key=answer["label_names"].get), start=1):
            self.segments[name] = SimpleITK.GetArrayFromImage(mask) == value
        return answer

    def submit_label(self):
        if self.is_local:
            self._upload()
        listed = [{"name": name, "idx": idx} for idx, name in enumerate(self.segments, 1) if name != "background"]
        values = np.zeros(self.volume.GetSize()[::-1], np.int16)
        for value, segment in enumerate(listed, start=1):
            values[self.segments[segment["name"]]] = value
        label = SimpleITK.GetImageFromArray(values)
        label.CopyInformation(self.volume)
        self.client.save_label(self.id, self._save(label), params={"label_info": listed, "model": self.model})
        self.connect()

    def train(self, **changed):
        return self.client.train_start(self.model, self.options("trainers", self.model) | changed)

    def _show(self, volume, name, is_local):
        self.volume, self.id, self.node_name, self.is_local = volume, name, name, is_local
        self.segments = {name: np.zeros(volume.GetSize()[::-1], bool) for name in self.info["labels"]}

    def _upload(self):
        self.client.upload_image(self._save(self.volume), self.node_name)
        self.is_local = False

    def _save(self, image):
        SimpleITK.WriteImage(image, path := str(self.folder / "tmpa1b2c3.nii.gz"))
        return path
