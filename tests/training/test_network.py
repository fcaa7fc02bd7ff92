import math

import pytest
import torch

from aglnn_edge.detect.features.sets import RelativeFeatures
from aglnn_training.model.architecture import Architecture
from aglnn_training.model.cell import DRIVE_LIMIT
from aglnn_training.model.network import AGLNN
from aglnn_training.muon import Muon
from aglnn_training.recipes import FIELD, PAPER

WIDTH = RelativeFeatures.spec.width


def network(solver="closed_form", **changes):
    torch.manual_seed(0)
    return AGLNN(Architecture(WIDTH, "shared", solver, 30, hidden=32, embedding=16, **changes))


def inputs(steps=20, channels=4):
    features = torch.randn(2, steps, channels, WIDTH, generator=torch.Generator().manual_seed(1))
    features[..., -1] = 1
    return features, torch.ones(2, steps)


def test_both_recipes_have_the_papers_hidden_size():
    assert FIELD.architecture(WIDTH).hidden == PAPER.architecture(WIDTH).hidden == 256


def test_the_order_of_channels_and_a_masked_one_change_nothing():
    features, delta = inputs()
    padded = torch.cat([torch.zeros_like(features[:, :, :1]), features.flip(2)], dim=2)

    torch.testing.assert_close(network()(padded, delta, 5).event, network()(features, delta, 5).event)


def test_lambda_follows_the_papers_formula_once_the_gates_share_a_projection():
    prediction = network(merged_gates=True)(*inputs(), 5)

    torch.testing.assert_close(prediction.raw_lambda, 1.0 * torch.exp(-0.3 * prediction.attention.mean(-1)))


def test_muon_steps_as_torchs_own_does_but_in_float32():
    start, gradients = torch.randn(40, 24), torch.randn(3, 40, 24)
    ours, theirs = (torch.nn.Parameter(start.clone()) for _ in range(2))
    reference = torch.optim.Muon([theirs], lr=0.01, weight_decay=0.04, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    muon = Muon([ours], weight_decay=0.04)
    muon.param_groups[0]["lr"] = 0.01
    for gradient in gradients:
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        muon.step()
        reference.step()

    assert (ours - theirs).norm() < 0.05 * (ours - start).norm()


def test_attention_can_be_held_near_one():
    assert network()(*inputs(), 5, hold=0.8).attention.min() >= 0.8


@pytest.mark.parametrize("solver", ["closed_form", "euler"])
def test_long_gaps_and_wild_inputs_leave_the_state_bounded(solver):
    net, (features, _) = network(solver), inputs()
    step = net.step_input(net.channels.encode(1e4 * features[0, 0]), torch.tensor([[96.0]]))
    state = torch.zeros(1, 32)
    for _ in range(500):
        state = net.cell(state, step).state

    assert state.abs().max() <= DRIVE_LIMIT * (1 if solver == "closed_form" else 2 * 30)


def test_the_closed_form_relaxes_with_the_time_constant():
    net, (features, _) = network(), inputs()
    torch.nn.init.zeros_(net.cell.recurrent.weight)
    torch.nn.init.zeros_(net.cell.gates_from_state.weight)
    step = net.step_input(net.channels.encode(features[0, 0]), torch.tensor([[2.0]]))
    low, high = (net.cell(torch.full((1, 32), start), step) for start in (0.0, 1.0))

    slowest = (high.state - low.state)[0, -1].item()
    assert slowest == pytest.approx(math.exp(-2 / (30 * low.raw_lambda.item())), rel=1e-5)
