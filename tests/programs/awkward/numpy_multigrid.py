"""A recursive multigrid Poisson solver, spline subdivision and de Casteljau evaluation."""
import numpy as np
from jaxtyping import Float


def neighbours(u: Float[np.ndarray, "h w"]) -> Float[np.ndarray, "h-2 w-2"]:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]  # mutant: return u[:-2] + u[2:] + u[:, :-2] + u[:, 2:]


def prolong(c: Float[np.ndarray, "h w"]) -> Float[np.ndarray, "2*h-1 2*w-1"]:
    h, w = c.shape
    fine = np.zeros((2 * h - 1, 2 * w - 1))  # mutant: fine = np.zeros((2 * h, 2 * w))
    fine[::2, ::2] = c
    fine[1::2, ::2] = (c[:-1] + c[1:]) / 2  # mutant: fine[1::2, ::2] = (c[:, :-1] + c[:, 1:]) / 2
    fine[:, 1::2] = (fine[:, :-2:2] + fine[:, 2::2]) / 2
    return fine


def v_cycle(u: Float[np.ndarray, "h w"], f: Float[np.ndarray, "h w"], fixed=None) -> Float[np.ndarray, "h w"]:
    """Both sides are 2**k + 1 points long."""
    for _ in range(3):
        u[1:-1, 1:-1] = (neighbours(u) + f[1:-1, 1:-1]) / 4  # mutant: u[1:-1, 1:-1] = (neighbours(u) + f) / 4
    if min(u.shape) > 3:
        r = np.pad(f[1:-1, 1:-1] + neighbours(u) - 4 * u[1:-1, 1:-1], 1)
        coarse = 4 * r[::2, ::2]
        u += prolong(v_cycle(np.zeros_like(coarse), coarse))  # mutant: u += v_cycle(np.zeros_like(coarse), coarse)
    if fixed is not None:
        u[fixed] = f[fixed]
    return u


def chaikin(points: Float[np.ndarray, "n d"], rounds: int, closed: bool = False) -> Float[np.ndarray, "m d"]:
    for _ in range(rounds):
        a = points if closed else points[:-1]
        b = np.roll(points, -1, axis=0) if closed else points[1:]
        count = len(points) - (not closed)
        points = np.empty((2 * count, points.shape[1]))
        points[0::2], points[1::2] = 0.75 * a + 0.25 * b, 0.25 * a + 0.75 * b
    return points


def bezier(control: Float[np.ndarray, "n d"], t: Float[np.ndarray, " s"]) -> Float[np.ndarray, "s d"]:
    level = control[:, None]
    t = t[:, None]  # mutant: t = t[None]
    while len(level) > 1:
        level = (1 - t) * level[:-1] + t * level[1:]
    return level.squeeze(0)  # mutant: return level


# --- proof ---
v_cycle(np.zeros((9, 17)), np.ones((9, 17)))
bezier(chaikin(chaikin(np.random.rand(4, 3), 1), 1, True), np.linspace(0, 1, 5))
