"""Exercises on a small PyTorch model. The first two are those of docs/tensors.md."""

import re

from tests.courses import ROOT
from tests.ml_course.classes import Exercise

SETUP = "import torch\nfrom torch import nn"
SOFTMAX_SOLUTION, SOFTMAX_TEST, MLP_SOLUTION, MLP_TEST, GRADIENT_TEST = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/tensors.md").read_text(), re.DOTALL
)[:5]
SOFTMAX = "def softmax(x):\n    "
LOSS = "def loss(x, y):\n    return "
SEQUENTIAL = """
class MLP(nn.Sequential):
    def __init__(self, inputs, hidden, outputs):
        super().__init__(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))
"""
BY_HAND = """
class MLP(nn.Module):
    def __init__(self, *sizes):
        super().__init__()
        shapes = [(sizes[1], sizes[0]), (sizes[1],), (sizes[2], sizes[1]), (sizes[2],)]
        self.weights = nn.ParameterList(torch.randn(shape) for shape in shapes)

    def forward(self, x):
        w1, b1, w2, b2 = self.weights
        return torch.einsum("nh,oh->no", (x @ w1.T + b1).clamp(min=0), w2) + b2
"""
FIT = """
def fit(x, y):
    w = torch.zeros(x.shape[1], requires_grad=True)
    for _ in range(60):
        (gradient,) = torch.autograd.grad(loss(x @ w, y), w)
        w = w - 0.3 * gradient
    return w
"""
SEMANTICS = """
class Probe(nn.Linear):
    def __init__(self):
        super().__init__(3, 1)

def identity(x):
    return x.clone()

def scale_in_place(tensors):
    with torch.no_grad():
        for tensor in tensors:
            tensor *= 2

scale = torch.tensor(2.0, requires_grad=True)
apply_scale = lambda x: {"out": [scale * x.sin()]}
draw = lambda: torch.rand(2)
"""
#: It must behave in the grader as it does in one process, where a test runs it too.
SEMANTICS_TEST = """
from autograder import require
for dtype in (torch.bool, torch.int8, torch.bfloat16, torch.half, torch.double, torch.complex64):
    for shape in ((), (0, 2), (2, 3)):
        x = torch.ones(shape, dtype=dtype)
        torch.testing.assert_close(identity(x), x)
x = torch.randn(3, dtype=torch.float64, requires_grad=True)
assert identity(x).requires_grad and not identity(x.detach()).requires_grad
assert torch.autograd.gradcheck(lambda x: identity(identity(x * x)), x, check_batched_grad=False)
apply_scale(x)["out"][0].sum().backward()
assert torch.allclose(x.grad, 2 * x.cos()) and torch.isclose(scale.grad, x.sin().sum().float())
before = x.detach().clone()
scale_in_place([x])
assert torch.equal(x, 2 * before)

torch.manual_seed(3)
model, after = Probe(), draw()
torch.manual_seed(3)
local = nn.Linear(3, 1)
assert torch.equal(model.weight, local.weight) and torch.equal(after, torch.rand(2))
assert isinstance(model, nn.Module) and isinstance(model.weight, nn.Parameter)
inputs = torch.randn(8, 3)
for trained in (model, local):
    nn.init.constant_(trained.bias, 0.5)
    optimizer = torch.optim.SGD(trained.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        trained(inputs).square().mean().backward()
        optimizer.step()
with torch.no_grad():
    assert torch.allclose(model(inputs), local(inputs)) and not model(inputs).requires_grad
torch.testing.assert_close(model.state_dict(), local.state_dict())
model.load_state_dict(nn.Linear(3, 1).state_dict())
assert not torch.allclose(model(inputs), local(inputs))
"""
EXERCISES = [
    Exercise(
        "softmax",
        "Write `softmax(x)`, over each row.",
        SOFTMAX_SOLUTION,
        SOFTMAX_TEST,
        (
            SOFTMAX + "return torch.softmax(x, 1)",
            SOFTMAX + "return (x - x.logsumexp(1, True)).exp().double().numpy()",
        ),
        {
            SOFTMAX + "return torch.softmax(x, 0)": "import torch\nprint(softmax(",
            SOFTMAX + "return 2 * torch.softmax(x, 1)": "Each value is 2 times",
        },
    ),
    Exercise(
        "MLP",
        "Write `MLP(inputs, hidden, outputs)`, with two linear layers and a ReLU between them.",
        MLP_SOLUTION,
        f"{MLP_TEST}\n{GRADIENT_TEST}",
        (SEQUENTIAL, BY_HAND),
    ),
    Exercise(
        "loss",
        "Write `loss(x, y)`, the mean squared error.",
        LOSS + "((x - y) ** 2).mean()",
        "from autograder import check\n"
        "def generate_pairs(rng):\n"
        "    return [(torch.randn(n, requires_grad=True), torch.randn(n)) for n in (5, 40)]\n"
        "def differentiate(f, x, y):\n"
        "    value = f(x, y)\n"
        "    return value, torch.autograd.grad(value, x)\n"
        "check(loss, on=generate_pairs, using=differentiate)",
        ("loss = nn.MSELoss()", LOSS + "(x - y).dot(x - y) / len(x)"),
        {LOSS + "(x - y).abs().mean()": "requires_grad=True"},
    ),
    Exercise(
        "fit",
        "Write `fit(x, y)`, which minimises `loss` by gradient descent.",
        FIT,
        "from autograder import check\n"
        "def generate_data(rng):\n"
        "    return [(torch.randn(50, 2), torch.randn(50))]\n"
        "check(fit, on=generate_data, atol=1e-3)",
        ("fit = lambda x, y: torch.linalg.lstsq(x, y[:, None]).solution[:, 0]",),
    ),
    Exercise("identity", "Define the probes.", SEMANTICS, SEMANTICS_TEST, (SEMANTICS + "pass",)),
]
WRONG_MODELS = {
    "wrong0": {"MLP": SEQUENTIAL.replace("ReLU", "Tanh")},
    "wrong1": {"MLP": BY_HAND.replace("x @ w1.T", "x @ w1.detach().T")},
}
