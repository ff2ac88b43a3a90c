"""Fails inside jaxtyping, on an input of the right shape."""

import torch
from model import Classifier

model = torch.compile(Classifier(8, 3), backend="eager")
print(model(torch.ones(2, 5, 8)).shape)
