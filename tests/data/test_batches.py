from dataclasses import replace
from itertools import islice

import pytest
import torch
from monai.transforms import Compose

from monai_ext.data.batches import StepDataset, StepLoader
from monai_ext.data.cache import SliceCache
from monai_ext.data.datalist import load_datalist
from monai_ext.transforms import RandBandCropd, RandSlicePaird, RetinaView


@pytest.fixture(scope="module")
def cache(tiny_list):
    return SliceCache(datalist=load_datalist(tiny_list), view=RetinaView(pixel_mm=(0.016, 0.06), height=48))


def dataset(labelled, unlabelled, seed=0, spy=lambda sample: sample):
    transform = Compose([spy, RandSlicePaird(), RandBandCropd(["image", "image_pair"], size=(32, 32))])
    sizes = {"batch_size": 3, "target_batch_size": 2}
    return StepDataset(labelled=labelled, unlabelled=unlabelled, transform=transform, seed=seed, **sizes)


def test_a_batch_follows_from_seed_and_step_alone(cache):
    loader = StepLoader(dataset=dataset(cache.training, cache.unlabeled))
    stream = list(islice(loader, 4))
    loader.seek(3)
    assert {key: len(value) for key, value in stream[0].items()} == {
        **dict.fromkeys(["image", "image_pair", "label"], 3),
        **dict.fromkeys(["target", "target_pair"], 2),
    }
    assert all(torch.equal(value, stream[3][key]) for key, value in next(iter(loader)).items())
    assert not torch.equal(stream[2]["image"], stream[3]["image"])
    assert not torch.equal(dataset(cache.training, cache.unlabeled, seed=1)[3]["image"], stream[3]["image"])


def test_only_graded_bscans_are_supervised(cache):
    sparse = [replace(scan, summary=replace(scan.summary, graded_bscans=(1, 4))) for scan in cache.training]
    anchors = set()
    batches = dataset(sparse, [], spy=lambda sample: anchors.add(sample["bscan"]) or sample)
    assert all("target" not in batches[step] for step in range(10))
    assert anchors == {1, 4}


def test_each_part_of_a_batch_is_of_one_domain_and_all_domains_meet(cache):
    labelled, unlabelled = (
        [replace(scan, entry=replace(scan.entry, domain=name)) for scan, name in zip(scans, names, strict=True)]
        for scans, names in ((cache.training, "ab"), (cache.unlabeled, "xy"))
    )
    domain_of, drawn = {scan.images.path: scan.entry.domain for scan in labelled + unlabelled}, []
    batches = dataset(labelled, unlabelled, spy=lambda sample: drawn.append(domain_of[sample["image"].path]) or sample)
    for step in range(4):
        batches[step]
    assert "".join(drawn) == "aaaxx" + "bbbxx" + "aaayy" + "bbbyy"
