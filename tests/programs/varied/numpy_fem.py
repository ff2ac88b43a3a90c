"""Linear finite elements on a triangle mesh, and explicit heat flow."""
from dataclasses import dataclass
from functools import cached_property
from typing import Callable, Optional

import numpy as np
from jaxtyping import Bool, Float64, Integer

Arr = np.ndarray
REFERENCE_GRADS = np.array([[-1.0, -1.0], [1.0, 0.0], [0.0, 1.0]])


@dataclass
class Mesh:
    points: Float64[Arr, "nodes 2"]
    cells: Integer[Arr, "cells 3"]

    @cached_property
    def jacobians(self) -> Float64[Arr, "cells 2 2"]:
        corners = self.points[self.cells]
        return corners[:, 1:] - corners[:, :1]  # mutant: return corners[:, 1:] - corners[:, 0]

    @property
    def areas(self):
        return 0.5 * np.abs(np.linalg.det(self.jacobians))

    def centroids(self):
        return self.points[self.cells].mean(axis=1)  # mutant: return self.points[self.cells].mean(axis=2)


def stiffness(mesh: Mesh, kappa: Optional[Callable] = None) -> Float64[Arr, "nodes nodes"]:
    grads = np.linalg.inv(mesh.jacobians) @ REFERENCE_GRADS.T  # mutant: grads = np.linalg.inv(mesh.jacobians) @ REFERENCE_GRADS
    weight = mesh.areas
    if kappa is not None:
        x, y = mesh.centroids().T
        weight = weight * kappa(x, y)
    local = np.einsum("e,eki,ekj->eij", weight, grads, grads)
    K = np.zeros((len(mesh.points),) * 2)
    for cell, block in zip(mesh.cells, local):
        K[np.ix_(cell, cell)] += block  # mutant: K[cell, cell] += block
    return K


def lumped_mass(mesh: Mesh) -> Float64[Arr, " nodes"]:
    mass = np.zeros(mesh.points.shape[0])
    np.add.at(mass, mesh.cells.ravel(), np.repeat(mesh.areas / 3, 3))  # mutant: np.add.at(mass, mesh.cells.ravel(), mesh.areas / 3)
    return mass


def heat(mesh: Mesh, u0: Float64[Arr, " nodes"], fixed: Bool[Arr, " nodes"], steps: int, dt: float = 1e-3) -> Float64[Arr, "{steps}+1 nodes"]:
    K, mass, free = stiffness(mesh, np.hypot), lumped_mass(mesh), ~fixed
    history = np.tile(u0, (steps + 1, 1))  # mutant: history = np.tile(u0, steps + 1)
    for n in range(steps):
        history[n + 1, free] = history[n, free] - dt * (K[free] @ history[n]) / mass[free]  # mutant: history[n + 1, free] = history[n, free] - dt * (K[free] @ history[n]) / mass
    return history


# --- proof ---
M = Mesh(np.random.rand(7, 2), np.array([[i, i + 1, i + 2] for i in range(5)]))
heat(M, np.ones(7), np.arange(7) < 3, 8)
