"""The edits that the rules on traits offer."""

import pytest

HEADER = "import torch\nfrom jaxtyping import Float\nfrom torch import Tensor, nn\n"
MODEL = """class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.held = {}
    def forward(self, x):
        return {}
Net().cuda()(torch.ones(2, 2).cuda())
"""


@pytest.mark.parametrize(
    ("code", "mended", "is_safe"),
    [
        ("torch.ones(2, 3).T.view(6)\n", ".T.reshape(6)", True),
        ("x = torch.ones(2).cuda()\nx.numpy()\n", "x.cpu().numpy()", True),
        ("x = torch.ones(2).cuda()\ny = x + torch.arange(2)\n", "torch.arange(2, device=x.device)", False),
        ("x = torch.ones(2)\nx.to('cuda')\n", "x = x.to('cuda')", False),
        (MODEL.format("torch.ones(2)", "x + self.held"), 'self.register_buffer("held", torch.ones(2), persi', False),
        (MODEL.format("[nn.Linear(2, 2)]", "self.held[0](x)"), "nn.ModuleList([nn.Linear(2, 2)])", False),
        (
            'def f(x: Float[Tensor, "b h t k"]):\n    b, h, t, k = x.shape\n    return x.view(b, t, h * k)\n',
            "x.transpose(1, 2).reshape(b, t, h * k)",
            False,
        ),
    ],
)
def test_a_fix_ends_its_finding(project, code, mended, is_safe):
    project.write("a.py", HEADER + code)
    assert project.run("check", "--fix").code == (0 if is_safe else 1)
    assert project.run("check", "--fix", "--unsafe-fixes").code == 0
    assert mended in project.read("a.py").decode()
