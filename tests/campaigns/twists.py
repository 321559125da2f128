"""Ways in which real code misleads a checker.

Each is added to a program that has a point `GIVEN`, and `right(x)`, a loss with its gradient.
Its `run` gives the outcome, and whether that is the right one.
"""

CHECK = """
def check(mg, function, **more):
    return mg.check_function(function, wrt="x", at=dict(x=GIVEN, **more))
"""
BODIES = {
    "a new weight hides a factor": """
def g(x, gain):
    loss, slope = right(x)
    return loss * np.mean(gain), slope
def run(mg):
    result = check(mg, g, gain=np.ones(3))
    return result, result.verdict == "wrong" and "gain is all 1" in str(result)
""",
    "a new weight hides nothing": """
def g(x, shift):
    return right(x + shift)
def run(mg):
    result = check(mg, g, shift=np.zeros_like(GIVEN))
    return result, bool(result)
""",
    "an early cut-off": """
def g(x):
    loss, slope = right(x)
    for i in np.ndindex(x.shape):
        if {c} <= x[i] < {c} + 3:
            slope[i] = 1.0
    return loss, slope
def run(mg):
    result = check(mg, g)
    return result, result.verdict == "wrong"
""",
    "a shortcut at the given point": """
def g(x):
    loss, slope = right(x)
    return loss, 0 * slope if np.array_equal(x, GIVEN) else slope
def run(mg):
    result = check(mg, g)
    return result, result.verdict == "wrong"
""",
    "a loss that ignores its parameter": """
def g(x):
    return right(GIVEN)[0], np.zeros_like(x)
def run(mg):
    result = check(mg, g)
    return result, not result
""",
    "a gradient of 0": """
def g(x, b):
    z = x + b
    loss, slope = right(GIVEN + (z - z.mean()).astype(x.dtype, copy=False) / 9)
    return loss, np.sum(slope - slope.mean()) / 9
def run(mg):
    result = mg.check_function(g, wrt="b", at=dict(x=GIVEN, b=0.0))
    return result, result.verdict != "wrong"  # undecided, if not even rounding moves the loss
""",
    "a clipped gradient": """
BOUND = float(np.abs(right(GIVEN)[1]).max() / 2)
def g(x):
    loss, slope = right(x)
    np.clip(slope, -BOUND, BOUND, out=slope)
    return loss, slope
def run(mg):
    result = check(mg, g)
    return result, "right up to the clipping" in result.reason
""",
    "an inner solver": """
def g(x):
    u = np.zeros_like(x)
    while np.max(np.abs(2 * u + np.tanh(u) - x)) > 1e-11:
        u = (x - np.tanh(u)) / 2
    loss, slope = right(x)
    return loss + np.sum(u), slope + 1 / (3 - np.tanh(u) ** 2)
def run(mg):
    result = check(mg, g)
    return result, bool(result)
""",
    "data that was once float32": """
def g(x, data):
    loss, slope = right(x)
    return loss + np.sum(data * x), slope * (1 + 1e-5) + data
def run(mg):
    result = check(mg, g, data=np.sin(GIVEN).astype(np.float32).astype(float))
    return result, result.verdict == "wrong"
""",
    "a stored value": """
class Model:
    def __init__(self, start):
        self.x = start.copy()
        self.twice = np.array(
            [2 * row for row in self.x]
        )
    def loss(self):
        loss, slope = right(self.x)
        return loss + np.sum(self.twice), slope + 2
def run(mg):
    result = mg.check_function(Model(GIVEN).loss, wrt="x")
    return result, result.verdict == "undecided"
""",
    "a gradient that is only stored": """
class Layer:
    def __init__(self):
        self.W, self.factor = np.cos(GIVEN), 2
    def forward(self, x):
        self.x = x
        return right(x)[0] + np.sum(self.W**2)
    def backward(self, dout):
        self.dW = self.factor * dout * self.W
        return dout * right(self.x)[1]
def run(mg):
    layer = Layer()
    result = mg.check_layer(layer.forward, layer.backward, at=dict(x=GIVEN))
    layer.factor = 1
    halved = mg.check_layer(layer.forward, layer.backward, at=dict(x=GIVEN))
    return result, bool(result) and halved.parts["W"].verdict == "wrong"
""",
    "a default hides a factor": """
def g(x, gain=1.0):
    loss, slope = right(x)
    return gain * loss, slope
def run(mg):
    result = check(mg, g)
    return result, result.verdict == "wrong" and bool(check(mg, g, gain=1.0))
""",
    "a value that is stored from outside": """
class Model:
    def loss(self):
        loss, slope = right(self.x)
        return loss + np.sum(self.sines), slope
def run(mg):
    model = Model()
    model.x = GIVEN.copy()
    model.sines = np.sin(model.x)
    result = mg.check_function(model.loss, wrt="x")
    return result, result.verdict == "undecided"
""",
    "a Jacobian": """
def g(x, sign):
    loss, slope = right(x)
    return np.array([loss, np.sum(x**2)]), np.array([slope, sign * 2 * x])
def run(mg):
    result = check(mg, g, sign=1)
    return result, bool(result) and check(mg, g, sign=-1).verdict == "wrong"
""",
}
TWISTS = {name: CHECK + body for name, body in BODIES.items()}
