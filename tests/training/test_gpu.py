"""Training on a GPU must learn what the CPU learns."""

import copy

import pytest
import torch

from aglnn_edge.detect.features.sets import RelativeFeatures
from aglnn_training.cuda_graphs import Replayed
from aglnn_training.model.network import AGLNN, NestedLight
from aglnn_training.recipes import FIELD

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def predictions_and_gradients(network, owner, features, delta):
    owner.zero_grad()
    prediction = network(features, delta, FIELD.scored, 0.0)
    sum(part.square().mean() for part in prediction).backward()
    gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in owner.parameters()]
    return [part.detach().cpu() for part in (*prediction, *gradients)]


@pytest.mark.parametrize("part", [lambda full: full, NestedLight], ids=["full", "light"])
def test_replayed_passes_give_what_the_cpu_gives_for_batches_of_any_size(part):
    torch.manual_seed(0)
    on_cpu = AGLNN(FIELD.architecture(RelativeFeatures.spec.width))
    on_gpu = copy.deepcopy(on_cpu).cuda()
    replayed = Replayed(part(on_gpu), FIELD, on_gpu.channels.width)
    steps = FIELD.context + FIELD.scored

    for sequences, channels in ((FIELD.batch, 7), (3, 1), (5, 16)):
        features = torch.randn(sequences, steps, channels, on_cpu.channels.width)
        features[..., -1] = 1
        delta = torch.rand(sequences, steps) + 0.5

        found = predictions_and_gradients(replayed, on_gpu, features.cuda(), delta.cuda())

        expected = predictions_and_gradients(part(on_cpu), on_cpu, features, delta)
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)
