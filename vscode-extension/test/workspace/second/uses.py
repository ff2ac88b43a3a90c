import torch
from sizes import make

total = make() + torch.zeros(3)
