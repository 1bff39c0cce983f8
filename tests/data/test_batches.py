import pickle
from collections import Counter
from dataclasses import replace
from itertools import islice
from unittest.mock import patch

import pytest
import torch
from monai.transforms import Compose

from monai_ext.data import batches as batches_module
from monai_ext.data.batches import StepDataset, StepLoader
from monai_ext.data.cache import BandStack, SliceCache
from monai_ext.data.datalist import load_datalist
from monai_ext.transforms import RandBandCropd, RandSlicePaird, RetinaView


@pytest.fixture(scope="module")
def cache(tiny_list):
    return SliceCache(datalist=load_datalist(tiny_list), view=RetinaView(pixel_mm=(0.016, 0.06), height=48))


def dataset(labelled, unlabelled, seed=0, spy=lambda sample: sample, **arguments):
    transform = Compose([spy, RandSlicePaird(), RandBandCropd(["image", "image_pair"], size=(32, 32))])
    sizes = {"batch_size": 3, "target_batch_size": 2}
    return StepDataset(labelled=labelled, unlabelled=unlabelled, transform=transform, seed=seed, **sizes | arguments)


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


def test_a_class_in_one_bscan_is_in_most_batches(cache):
    common, rare = cache.training
    index = max(rare.bscans_by_class)
    bscan = rare.bscans_by_class[index][0]
    scans = [*[replace(common, bscans_by_class={})] * 20, replace(rare, bscans_by_class={index: [bscan]})]
    samples = []
    batch = dataset(scans, [], class_prob=1.0, spy=lambda sample: samples.append(sample) or sample)[0]
    assert {(sample["image"].path, sample["bscan"]) for sample in samples} == {(rare.images.path, bscan)}
    assert (batch["label"] == index).flatten(1).any(1).all()


def test_a_batch_says_what_is_graded_unless_everything_is(cache):
    assert "graded" not in dataset(cache.training, [], outputs=5)[0]
    assert dataset(cache.training, [], outputs=7)[0]["graded"].tolist() == 3 * [[False, True, True, True, True]]
    partly = [replace(scan, graded=(False, True, False, False, True)) for scan in cache.training]
    assert dataset(partly, [], outputs=5)[0]["graded"].tolist() == 3 * [[False, True, False, False, True]]


def test_a_worker_that_is_not_forked_draws_its_own_ranks_batches(cache, monkeypatch):
    with monkeypatch.context() as second_rank:
        second_rank.setattr(batches_module, "rank", lambda: 1)
        own = dataset(cache.training, [], spy=dict)
        expected = own[0]["image"]
    assert torch.equal(pickle.loads(pickle.dumps(own))[0]["image"], expected)
    assert not torch.equal(dataset(cache.training, [], spy=dict)[0]["image"], expected)


@pytest.mark.parametrize(("views_per_scan", "counts"), [(1, [1] * 6), (2, [2] * 3), (6, [3, 3])])
def test_a_part_takes_several_views_from_each_scan_while_its_six_bscans_last(cache, views_per_scan, counts):
    [scan, *_], drawn = cache.unlabeled, []
    scans = [replace(scan, images=replace(scan.images)) for _ in range(9)]
    sizes = {"target_batch_size": 6, "views_per_scan": views_per_scan}
    dataset([], scans, spy=lambda sample: drawn.append(id(sample["image"])) or sample, **sizes)[0]
    assert list(Counter(drawn).values()) == counts


def test_no_bscan_is_in_two_pairs_of_a_batch(cache):
    sparse = [replace(scan, summary=replace(scan.summary, graded_bscans=(1, 2, 5))) for scan in cache.training]
    transform = Compose(
        [RandSlicePaird(sigma_mm=2.0, distinct=True), RandBandCropd(["image", "image_pair"], size=(48, 100))]
    )
    sizes = {"batch_size": 4, "target_batch_size": 4, "views_per_scan": 2}
    batches, read = StepDataset(labelled=sparse, unlabelled=cache.unlabeled, transform=transform, seed=0, **sizes), []
    labels, original = {id(scan.labels) for scan in sparse}, BandStack.__getitem__

    def spy(stack, index):
        read.append((id(stack), index[1]))
        return original(stack, index)

    with patch.object(BandStack, "__getitem__", spy):
        for step in range(10):
            read.clear()
            batches[step]
            assert len({item for item in read if item[0] not in labels}) == 16
            assert {bscan for stack, bscan in read if stack in labels} <= {1, 2, 5}
