from copy import deepcopy

import pytest
import torch
from ignite.engine import Events
from monai.engines import IterationEvents

from monai_ext.engines import SemiSupervisedTrainer
from monai_ext.losses import JointLoss, LogDiceLoss, Needs, NTXentLoss, SegmentationTerm, Term, WeightedSum
from monai_ext.networks import PoolHead, SegCLRNet, UNet

SOURCE = {"contrastive_source", "pair_accuracy_source"}
CONTRASTIVE = SOURCE | {"contrastive_target", "pair_accuracy_target"}


@pytest.fixture
def batch():
    torch.manual_seed(0)
    sizes = {"image": 3, "image_pair": 3, "target": 2, "target_pair": 2}
    return {key: torch.rand(n, 1, 8, 8) for key, n in sizes.items()} | {"label": torch.randint(2, (3, 1, 8, 8))}


def build(batch, steps=1, contrastive=True, teacher_weight=0.0, terms=None, outputs=2, **arguments):
    """The components alone, as somebody else's script would use them."""
    network = SegCLRNet(unet=UNet(out_channels=outputs, channels=(4, 8), norm="batch"), head=PoolHead(channels=8))
    loss = JointLoss(
        supervised=LogDiceLoss(), contrastive=NTXentLoss() if contrastive else None, teacher_weight=teacher_weight
    )
    return SemiSupervisedTrainer(
        device="cpu",
        max_epochs=1,
        train_data_loader=[batch] * steps,
        network=network,
        optimizer=torch.optim.Adam(network.parameters()),
        loss_function=WeightedSum(terms=terms) if terms else loss,
        precision="float32",
        **arguments,
    )


def terms_by_step(trainer):
    seen = []
    trainer.add_event_handler(Events.ITERATION_COMPLETED, lambda: seen.append(set(trainer.state.output[0]) - {"loss"}))
    trainer.run()
    return seen


def test_a_step_has_the_gradient_of_the_papers_loss(batch):
    trainer = build(batch)
    plain, views = deepcopy(trainer.network), [key for key in batch if key != "label"]
    levels = plain.unet.encode(torch.cat([batch[key] for key in views]))
    z = dict(zip(views, plain.head(levels[-1]).split([len(batch[key]) for key in views]), strict=True))
    contrast = NTXentLoss()(z["image"], z["image_pair"]) + NTXentLoss()(z["target"], z["target_pair"])
    expected = contrast / 2 + 20 * LogDiceLoss()(plain.unet.decode([level[:3] for level in levels]), batch["label"])
    expected.backward()
    trainer.run()
    assert trainer.state.output[0]["loss"].item() == pytest.approx(expected.item(), rel=1e-5)
    for ours, theirs in zip(trainer.network.parameters(), plain.parameters(), strict=True):
        assert torch.allclose(ours.grad, theirs.grad, rtol=1e-3, atol=1e-4)


def test_pretraining_precedes_fine_tuning_with_a_fresh_optimizer(batch):
    trainer = build(batch, steps=5, pretrain_share=0.4)
    assert terms_by_step(trainer) == 2 * [CONTRASTIVE] + 3 * [{"supervised"}]
    assert {state["step"].item() for state in trainer.optimizer.state.values()} == {3}


def test_the_teacher_joins_at_its_share(batch):
    trainer = build(batch, steps=4, contrastive=False, teacher_weight=1, teacher_start=0.5)
    assert terms_by_step(trainer) == 2 * [{"supervised"}] + 2 * [{"supervised", "teacher"}]


def test_without_a_target_only_the_source_is_contrasted(batch):
    source = {key: value for key, value in batch.items() if "target" not in key}
    assert terms_by_step(build(source, teacher_weight=1)) == [{"supervised", *SOURCE}]


def test_the_teacher_sees_the_target_before_its_appearance_changes(batch):
    from monai.transforms import Compose, Lambdad

    trainer = build(batch, contrastive=False, teacher_weight=1, appearance=Compose([Lambdad("target", torch.neg)]))
    seen = {}
    trainer.average.register_forward_pre_hook(lambda _, inputs: seen.update(teacher=inputs[0]))
    trainer.network.register_forward_pre_hook(lambda _, inputs: seen.update(student=inputs[0]))
    trainer.run()
    assert torch.equal(seen["teacher"], batch["target"])
    assert torch.equal(seen["student"][3:], -batch["target"])


def test_monais_events_fire_in_order(batch):
    trainer, fired = build(batch), []
    names = ["FORWARD_COMPLETED", "LOSS_COMPLETED", "BACKWARD_COMPLETED", "MODEL_COMPLETED"]
    for name in reversed(names):
        trainer.add_event_handler(IterationEvents[name], lambda _, name=name: fired.append(name))
    trainer.run()
    assert fired == names


class FeatureSize(Term):
    """A term that the trainer has never heard of, with a state."""

    def __init__(self):
        super().__init__(weight=2.0)
        self.register_buffer("calls", torch.tensor(0))

    def needs(self, parts):
        return Needs(features=["target_pair"])

    def forward(self, results):
        self.calls += 1
        return results.features["target_pair"].square().mean()


def test_a_new_term_gets_what_it_asks_for_and_is_checkpointed(batch):
    trainer = build(batch, terms={"size": FeatureSize()})
    unet = deepcopy(trainer.network.unet)
    trainer.run()
    expected = unet.decoder(unet.encode(batch["target_pair"])).square().mean().item()
    assert trainer.state.output[0] == pytest.approx({"loss": 2 * expected, "size": expected})
    continued = build(batch, terms={"size": FeatureSize()})
    continued.restore(trainer.snapshot())
    assert continued.loss_function.terms["size"].calls == 1


def test_simulated_and_real_views_share_one_pass(batch):
    batch |= {"simulated": torch.full((1, 1, 8, 8), 51, dtype=torch.uint8), "simulated_label": batch["label"][:1]}
    terms = {view: SegmentationTerm(view=view, loss=LogDiceLoss()) for view in ("simulated", "target", "image")}
    trainer, passes = build(batch, terms=terms), []
    trainer.network.unet.encoder.register_forward_pre_hook(lambda _, inputs: passes.append(inputs[0]))
    trainer.run()
    torch.testing.assert_close(passes, [torch.cat([batch["image"], batch["target"], torch.full((1, 1, 8, 8), 0.2)])])


def test_the_anchor_alone_says_what_lies_outside_the_retina(batch):
    """The outputs are the background, a lesion, the vitreous and the choroid."""
    anchor, seen = torch.nn.Conv2d(1, 4, 1), []
    slopes = torch.tensor([0.0, 0, 0, 1]).view(4, 1, 1, 1)
    anchor.load_state_dict({"weight": slopes, "bias": torch.tensor([0.5, 0, 0, 0])})
    teacher = SegmentationTerm(view="target", loss=lambda logits, labels: seen.append(labels) or logits.mean())
    trainer = build(batch, terms={"teacher": teacher}, outputs=4, anchor=anchor)
    trainer.average.network.classify.bias.copy_(torch.tensor([0, 50, 100, 0]))
    trainer.run()
    assert torch.equal(seen[0], torch.where(batch["target"] > 0.5, 3, 1).byte())
