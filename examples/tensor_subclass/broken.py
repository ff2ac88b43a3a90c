"""Runs eagerly, and crashes Dynamo with an `InternalTorchDynamoError`."""

import torch


class WithAxes(type(torch.Tensor)):
    def __eq__(cls, other):
        return cls.axes == other.axes

    def __hash__(cls):
        return hash(cls.axes)


class Embeddings(torch.Tensor, metaclass=WithAxes):
    axes = ("batch", "width")


@torch.compile(backend="eager")
def lengths(vectors):
    return vectors.pow(2).sum(-1).sqrt()


print(lengths(torch.ones(2, 4).as_subclass(Embeddings)).shape)
