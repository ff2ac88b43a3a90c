"""torchvision's transforms and PIL's pictures, compared with the real ones where those are installed."""

import re
import warnings

import pytest
from support.inference import outcomes

from shapelsp.infer.operations.registry import OPERATIONS
from shapelsp.infer.outcome import Fault
from shapelsp.shapes import dtypes

pytest.importorskip("torchvision")

START = """
import numpy as np, torch, torchvision
from PIL import Image
from torchvision import transforms as v1
from torchvision.transforms import v2
def probe():
    T = {version}
    return {code}
"""
STEPS = [
    *("Resize(12)", "Resize([13])", "Resize((7, 9))", "CenterCrop(40)", "CenterCrop((5, 6))", "Pad(2)", "Pad((1, 2))"),
    *("Pad((1, 2, 3, 4))", "RandomCrop(8, padding=4)", "RandomResizedCrop((4, 5))", "Grayscale()", "Grayscale(3)"),
    *("RandomRotation(30)", "RandomAffine(10)", "ColorJitter(0.1)", "RandomGrayscale(1)", "GaussianBlur(3)"),
    *("RandomApply([T.RandomHorizontalFlip()])", "RandomChoice([T.CenterCrop(4), T.Resize((4, 4))])"),
    *("Compose([T.Resize(10), T.Pad(1)])", "Lambda(lambda each: each)"),
]
FUNCTIONS = ["resize(%s, [5, 6])", "center_crop(%s, [4])", "crop(%s, 1, 2, 3, 4)", "resized_crop(%s, 0, 0, 4, 8, [6])"]
PICTURE, TENSOR = "Image.new('RGB', (30, 20))", "torch.zeros(2, 3, 20, 30)"
CODES = [
    *(f"v1.ToTensor()(T.{step}({PICTURE}))" for step in STEPS),
    *(f"T.{step}({TENSOR})" for step in STEPS),
    *(f"T.functional.{each % TENSOR}" for each in FUNCTIONS),
    *(f"T.ToTensor()(np.zeros({each}))" for each in ("(4, 5)", "(4, 5, 3), np.uint8")),
    *(f"T.Normalize([0] * {count}, [1] * {count})(torch.zeros({has}, 4, 5))" for count in (1, 3) for has in (1, 3, 4)),
    *(f"T.ToTensor()({PICTURE}.{each})" for each in ("convert('L')", "resize((3, 4))", "copy()", "split()[0]")),
    *(f"np.array({PICTURE}.convert({mode!r}))" for mode in ("L", "RGBA")),
    "T.ToTensor()(T.ToPILImage()(torch.zeros(3, 4, 5)))",
    "T.PILToTensor()(Image.fromarray(np.zeros((4, 5, 3), np.uint8)))",
    f"v2.ToDtype(torch.float32, scale=True)(v2.ToImage()({PICTURE}))",
    "torchvision.datasets.FakeData(4, (3, 6, 7), transform=T.ToTensor())[0][0]",
]


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("code", CODES)
def test_the_result_is_the_library_s(code, version):
    text, scope = START.format(version=version, code=code), {}
    outcome = outcomes(text)["probe"]
    faults = [each for each in outcome.events if isinstance(each, Fault)]
    exec(text, scope)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            real = scope["probe"]()
    except RuntimeError:
        assert faults
        return
    inferred = next(note.text for note in outcome.notes if note.kind == "return")
    dtype, dims = re.fullmatch(r"(\w+)\[(.*)\]", inferred).groups()
    assert not faults and dims == " ".join(map(str, real.shape))
    assert str(real.dtype).removeprefix("torch.") in dtypes.JAXTYPING[dtype].names


def test_every_name_exists():
    scope = {}
    exec("import torchvision.transforms.v2, PIL.Image", scope)
    missing = []
    for name in (name for name in OPERATIONS if name.startswith(("torchvision.", "PIL."))):
        owner, _, member = name.rpartition(".")
        # A transform is registered for both versions, of which the first lacks the newer ones.
        owners = [owner, owner.replace(".v2", "").replace("transforms", "transforms.v2")]
        missing += [name] * (not any(hasattr(eval(each, scope), member) for each in owners))
    assert missing == []
