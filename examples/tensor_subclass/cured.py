"""The metaclass declines to compare itself with other classes, and the function compiles."""

import torch


class WithAxes(type(torch.Tensor)):
    def __eq__(cls, other):
        if not isinstance(other, WithAxes):
            return NotImplemented
        return cls.axes == other.axes

    def __hash__(cls):
        return hash(cls.axes)


class Embeddings(torch.Tensor, metaclass=WithAxes):
    axes = ("batch", "width")


@torch.compile(backend="eager")
def lengths(vectors):
    return vectors.pow(2).sum(-1).sqrt()


print(lengths(torch.ones(2, 4).as_subclass(Embeddings)).shape)
