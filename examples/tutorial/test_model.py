import torch
from model import Classifier


def test_it_gives_a_score_for_each_class():
    tokens = torch.zeros(2, 7, dtype=torch.long)
    assert Classifier(vocab=100, width=16, heads=4, classes=3)(tokens).shape == (2, 3)
