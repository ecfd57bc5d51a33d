import pytest
import torch
from torch.nn import functional

from foretell.text.encoders import Encoder
from foretell.text.perceptual import PerceptualLoss

TARGETS = torch.tensor([[5, 9, 7, 3], [8, 3, 0, 0]])
MASK = TARGETS != 0
both_forms = pytest.mark.parametrize("features", ["token", "pooled"])


def logits(seed=1, size=40):
    return torch.randn(2, 4, size, generator=torch.Generator().manual_seed(seed))


def one_hot(tokens):
    return functional.one_hot(tokens, 40).float().log()


@both_forms
@pytest.mark.parametrize("straight_through", [False, True])
def test_zero_for_one_hot_targets_and_only_for_them(tiny_encoder, features, straight_through):
    loss = PerceptualLoss(tiny_encoder(), [0, 1, 2], features, straight_through, start=2)
    assert loss(one_hot(TARGETS), TARGETS, MASK) == 0
    assert loss(one_hot(TARGETS + 1), TARGETS, MASK) > 0.01


@both_forms
def test_it_equals_the_cosine_distance_of_the_encoders_own_features(tiny_encoder, features):
    encoder, made, wanted = tiny_encoder().eval(), [6, 9, 11], [5, 9, 7]
    one, other = (
        torch.cat(encoder(torch.tensor([[2, *text]]), output_hidden_states=True).hidden_states[1:])[:, 1:]
        for text in (made, wanted)
    )
    if features == "pooled":
        one, other = one.mean(1), other.mean(1)
    expected = 1 - functional.cosine_similarity(one, other, dim=-1).mean()
    found = PerceptualLoss(encoder, [1, 2], features, start=2)(one_hot(torch.tensor([made])), torch.tensor([wanted]))
    assert found.item() == pytest.approx(expected.item(), rel=1e-4)


@both_forms
def test_the_gradient_on_soft_tokens_matches_finite_differences(tiny_encoder, features):
    loss = PerceptualLoss(tiny_encoder().double(), [1, 2], features, vocabulary=torch.arange(3, 8), start=2)
    given = logits(size=5).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda each: loss(each, TARGETS, MASK), given)
    assert torch.autograd.grad(loss(given, TARGETS, MASK), given)[0][MASK].abs().min() > 0


def test_straight_through_has_the_value_of_hard_tokens_and_still_a_gradient(tiny_encoder):
    encoder, given = tiny_encoder(), logits().requires_grad_()
    found = PerceptualLoss(encoder, [2], straight_through=True)(given, TARGETS, MASK)
    assert found == PerceptualLoss(encoder, [2])(one_hot(given.argmax(-1)), TARGETS, MASK)
    assert torch.autograd.grad(found, given)[0][MASK].abs().min() > 0


@both_forms
@pytest.mark.parametrize("start", [None, 2])
def test_padding_changes_nothing(tiny_encoder, features, start):
    loss, given = PerceptualLoss(tiny_encoder(), [1, 2], features, start=start), logits().requires_grad_()
    alone = (loss(given[:1], TARGETS[:1]) + loss(given[1:, :2], TARGETS[1:, :2])) / 2
    padded = loss(given.masked_fill(~MASK[..., None], torch.nan), TARGETS.masked_fill(~MASK, -100), MASK)
    torch.testing.assert_close(padded, alone)
    torch.testing.assert_close(torch.autograd.grad(padded, given), torch.autograd.grad(alone, given))


def test_the_encoder_stays_frozen_inside_a_model_that_trains(tiny_encoder):
    loss, given = PerceptualLoss(tiny_encoder(), [2]), torch.nn.Parameter(logits())
    before = {name: value.clone() for name, value in loss.encoder.state_dict().items()}
    optimiser = torch.optim.AdamW([given, *torch.nn.Sequential(loss).train().parameters()], 0.1)
    first = loss(given, TARGETS, MASK)
    assert loss(given, TARGETS, MASK) == first  # no dropout
    first.backward()
    optimiser.step()
    assert loss(given, TARGETS, MASK) < first
    torch.testing.assert_close(loss.encoder.state_dict(), before, rtol=0, atol=0)


def test_a_smaller_vocabulary_is_the_whole_one_with_the_rest_impossible(tiny_encoder):
    encoder, vocabulary, given = tiny_encoder(), torch.tensor([9, 3, 20]), logits(size=3)
    whole = torch.full((2, 4, 40), -torch.inf)
    whole[..., vocabulary] = given
    found = PerceptualLoss(encoder, [2], vocabulary=vocabulary)(given, TARGETS, MASK)
    torch.testing.assert_close(found, PerceptualLoss(encoder, [2])(whole, TARGETS, MASK))


def test_a_folders_first_layers_give_the_loss_of_the_whole_encoder(tiny_encoder, tmp_path):
    whole = tiny_encoder(folder=tmp_path)
    first = Encoder.named(str(tmp_path)).network(layers=1)
    found, expected = (PerceptualLoss(each, [1])(logits(), TARGETS, MASK) for each in (first, whole))
    torch.testing.assert_close(found, expected)
    with pytest.raises(ValueError, match="0 to 1"):
        PerceptualLoss(first, [2])
