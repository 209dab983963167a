import pytest
import torch

from attnlab.data import UNLABELLED
from attnlab.data.measures import accuracy, squared_error


@pytest.mark.parametrize(
    ("last", "loss", "grads"), [(0.0, 14 / 3, [2 / 3, 4 / 3, 2]), (UNLABELLED, 2.5, [1, 2, 0])]
)
def test_squared_error_is_a_mean_over_labelled_positions(last, loss, grads):
    outputs = torch.tensor([[1.0, 2.0, 3.0]], requires_grad=True)
    (error := squared_error(outputs, torch.tensor([[0.0, 0.0, last]]))).backward()
    assert error.item() == pytest.approx(loss)
    assert outputs.grad[0].tolist() == pytest.approx(grads)


def test_accuracy_is_a_share_of_labelled_positions_and_not_of_classes():
    always_zero = torch.tensor([1.0, 0.0]).expand(1, 5, 2)
    assert accuracy(always_zero, torch.tensor([[0, 0, 0, 1, UNLABELLED]])) == 0.75
