"""Linear finite elements for the Poisson equation on a triangle mesh."""
import numpy as np
from jaxtyping import Bool, Float, Int

REF_GRADS = np.array([[-1.0, -1.0], [1.0, 0.0], [0.0, 1.0]])


def element_geometry(
    points: Float[np.ndarray, "nv 2"], cells: Int[np.ndarray, "ne 3"]
) -> tuple[Float[np.ndarray, "ne 3 2"], Float[np.ndarray, "ne"]]:
    corners = points[cells]
    jac = corners[:, 1:] - corners[:, :1]  # mutant: jac = corners[:, 1:] - corners[:, 0]
    grads = REF_GRADS @ np.linalg.inv(jac).swapaxes(1, 2)  # mutant: grads = np.linalg.inv(jac).swapaxes(1, 2) @ REF_GRADS
    return grads, 0.5 * np.abs(np.linalg.det(jac))


def stiffness(
    points: Float[np.ndarray, "nv 2"], cells: Int[np.ndarray, "ne 3"], kappa: Float[np.ndarray, "ne"]
) -> Float[np.ndarray, "nv nv"]:
    grads, area = element_geometry(points, cells)
    local = np.einsum("e,eid,ejd->eij", kappa * area, grads, grads)  # mutant: local = np.einsum("e,edi,edj->eij", kappa * area, grads, grads)
    K = np.zeros((len(points), len(points)))
    for dofs, block in zip(cells, local):
        K[np.ix_(dofs, dofs)] += block
    return K


def load_vector(
    points: Float[np.ndarray, "nv 2"], cells: Int[np.ndarray, "ne 3"], source: Float[np.ndarray, "nv"]
) -> Float[np.ndarray, "nv"]:
    _, area = element_geometry(points, cells)
    share = area * source[cells].mean(axis=1) / 3  # mutant: share = area * source / 3
    b = np.zeros_like(source)
    np.add.at(b, cells.ravel(), np.repeat(share, 3))  # mutant: np.add.at(b, cells.ravel(), share)
    return b


def solve_dirichlet(
    K: Float[np.ndarray, "nv nv"], b: Float[np.ndarray, "nv"], on_boundary: Bool[np.ndarray, "nv"]
) -> Float[np.ndarray, "nv"]:
    free = np.flatnonzero(~on_boundary)
    u = np.zeros(b.shape)
    u[free] = np.linalg.solve(K[free][:, free], b[free])  # mutant: u[free] = np.linalg.solve(K[free, free], b[free])
    return u


def flux(
    grads: Float[np.ndarray, "ne 3 2"], cells: Int[np.ndarray, "ne 3"], u: Float[np.ndarray, "nv"]
) -> Float[np.ndarray, "ne 2"]:
    return -(u[cells][:, :, np.newaxis] * grads).sum(axis=1)  # mutant: return -(u[cells][:, :, np.newaxis] * grads).sum(axis=2)


# --- proof ---
xy = np.array([[i, j] for i in range(4) for j in range(4)], dtype=float)
tri = np.array([t for v in (0, 1, 2, 4, 5, 6, 8, 9, 10) for t in ([v, v + 4, v + 5], [v, v + 5, v + 1])])
rim = ((xy == 0) | (xy == 3)).any(axis=1)
solution = solve_dirichlet(stiffness(xy, tri, np.ones(18)), load_vector(xy, tri, np.ones(16)), rim)
flux(element_geometry(xy, tri)[0], tri, solution)
