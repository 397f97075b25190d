"""The papers' algorithms, written plainly and apart from the engine, for matrices in two classes.

Algorithms 1 to 3 are those of Gao, Fan and Xu's NLS-TSTM paper, with the penalty ½·ridge·|W|² in
place of its εI, and the bias of the last step in place of the mean of the last two. TSTM and OCSTM
are the same alternation on scipy's and scikit-learn's solvers.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from sklearn.svm import SVC, OneClassSVM

norm = np.linalg.norm


@dataclass(frozen=True)
class Stop:
    """By the change in the factors, as in the paper, or by the objective's relative gain."""

    max_iter: int = 100
    epsilon: float = 0.0
    gain: float = -np.inf
    solver_tol: float = 1e-3


class State(NamedTuple):
    u: np.ndarray
    v: np.ndarray
    b: float
    objective: float


def alternate(state, sweep, stop):
    for _ in range(stop.max_iter):
        old, state = state, sweep(state)
        if norm(state.u - old.u) < stop.epsilon and norm(state.v - old.v) < stop.epsilon:
            break
        if old.objective - state.objective <= stop.gain * abs(state.objective):
            break
    return state


def linear_plane(step, first, second, start, stop):
    """u and v by turns. step(first's vectors, second's vectors, the fixed factor's |.|²)."""

    def solve_u(v):
        u, b, objective = step([X @ v for X in first], [X @ v for X in second], v @ v)
        return State(u, v, b, objective)

    def sweep(state):
        u = state.u
        return solve_u(step([X.T @ u for X in first], [X.T @ u for X in second], u @ u)[0])

    u, v, b, _ = alternate(solve_u(start), sweep, stop)
    return lambda X: u @ X @ v + b, norm(np.outer(u, v))


def stm(positive, negative, C, stop):
    """Algorithm 1, which starts from u = 1: the alternation on transposed samples."""

    def step(A, B, beta):
        x, y = np.array(A + B), np.r_[np.ones(len(A)), -np.ones(len(B))]
        svm = SVC(kernel="linear", C=C / beta, tol=stop.solver_tol).fit(x, y)
        w, b = svm.coef_[0], svm.intercept_[0]
        return w, b, beta * w @ w / 2 + C * np.maximum(0, 1 - y * (x @ w + b)).sum()

    f, _ = linear_plane(step, positive.mT, negative.mT, np.ones(positive.shape[1]), stop)
    return lambda samples: np.array([f(X.T) for X in samples])


def with_ones(vectors):
    return np.column_stack([np.array(vectors), np.ones(len(vectors))])


def bordered(penalty):
    return np.pad(penalty, (0, 1))


def least_squares(A, B, c, penalty):
    """Equations (12), (14), (20) and (21)."""
    E, F = with_ones(A), with_ones(B)
    z = -np.linalg.solve(E.T @ E / c + F.T @ F + bordered(penalty) / c, F.T @ np.ones(len(F)))
    objective = norm(E @ z) ** 2 + c * norm(F @ z + 1) ** 2 + z[:-1] @ penalty @ z[:-1]
    return z[:-1], z[-1], objective / 2


def twins(plane, first, second, c1, c2):
    """|f| / |W| of both planes as (sample, 2); the smaller decides."""
    planes = plane(first, second, c1), plane(second, first, c2)
    return lambda samples: np.array([[abs(f(X)) / size for f, size in planes] for X in samples])


def lls_tstm(first, second, c1, c2, ridge, stop):
    """Algorithm 2."""

    def plane(own, other, c):
        def step(A, B, beta):
            return least_squares(A, B, c, ridge * beta * np.eye(len(A[0])))

        return linear_plane(step, own, other, np.ones(own.shape[2]), stop)

    return twins(plane, first, second, c1, c2)


def matrix_kernel(X, Z, sigma):
    """K_XZ. Divided by the number of columns, which is the engine's scale of φ."""
    distances = ((X[:, :, None] - Z[:, None, :]) ** 2).sum(axis=0)
    return np.exp(-distances / sigma**2) / X.shape[1]


def kernel_plane(beta_step, v_step, samples, sigma, stop):
    """β and v by turns; State.u holds β."""
    K = [[matrix_kernel(X, Z, sigma) for Z in samples] for X in samples]

    def gram(v):
        return np.array([[v @ K_XZ @ v for K_XZ in row] for row in K])

    def solve_beta(v):
        beta, b, objective = beta_step(gram(v), v @ v)
        return State(beta, v, b, objective)

    def sweep(state):
        beta, v = state.u, state.v
        x = np.array([sum(a * K_XZ @ v for a, K_XZ in zip(beta, row, strict=True)) for row in K])
        return solve_beta(v_step(x, beta @ x @ v)[0])

    beta, v, b, _ = alternate(solve_beta(np.ones(samples.shape[2])), sweep, stop)

    def f(X):
        return np.array([v @ matrix_kernel(X, Z, sigma) @ v for Z in samples]) @ beta + b

    return f, np.sqrt(beta @ gram(v) @ beta * (v @ v))


def nls_tstm(first, second, c1, c2, ridge, sigma, stop):
    """Algorithm 3."""

    def plane(own, other, c):
        m = len(own)

        def beta_step(G, squared_v):
            return least_squares(G[:m], G[m:], c, ridge * squared_v * G)

        def v_step(x, squared_u):
            return least_squares(x[:m], x[m:], c, ridge * squared_u * np.eye(x.shape[1]))

        return kernel_plane(beta_step, v_step, np.concatenate([own, other]), sigma, stop)

    return twins(plane, first, second, c1, c2)


def twin_hinge(A, B, c, ridge, solver_tol):
    """The Wolfe dual of problem (1), by L-BFGS-B."""
    E, F = with_ones(A), with_ones(B)
    H = E.T @ E + bordered(ridge * np.eye(len(A[0])))
    back = np.linalg.solve(H, F.T)
    Q = F @ back
    unit = 1 / Q.diagonal().mean()
    dual = minimize(
        lambda a: (unit * a @ Q @ a / 2 - a.sum(), unit * Q @ a - 1),
        np.zeros(len(F)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, c / unit)] * len(F),
        options={"gtol": solver_tol, "ftol": 0},
    )
    z = -back @ dual.x * unit
    return z[:-1], z[-1], z @ H @ z / 2 + c * np.maximum(0, 1 + F @ z).sum()


def tstm(first, second, c1, c2, ridge, stop):
    def plane(own, other, c):
        def step(A, B, beta):
            return twin_hinge(A, B, c, ridge * beta, stop.solver_tol)

        return linear_plane(step, own, other, np.ones(own.shape[2]), stop)

    return twins(plane, first, second, c1, c2)


def one_class(G, nu, solver_tol):
    """Coefficients that sum to 1, -ρ and the objective, for a Gram matrix."""
    unit = G.diagonal().mean()
    svm = OneClassSVM(kernel="precomputed", nu=nu, tol=solver_tol).fit(G / unit)
    alpha = np.zeros(len(G))
    alpha[svm.support_] = svm.dual_coef_[0] / (nu * len(G))
    return alpha, svm.intercept_[0] * unit / (nu * len(G)), -alpha @ G @ alpha / 2


def ocstm(samples, nu, sigma, stop):
    """f = <W, φ(X)> - ρ; linear if sigma is None."""

    def beta_step(G, squared_v):
        alpha, b, objective = one_class(G / squared_v, nu, stop.solver_tol)
        return alpha / squared_v, b, objective

    def vector_step(x, beta):
        alpha, b, objective = beta_step(x @ x.T, beta)
        return alpha @ x, b, objective

    if sigma is None:
        start = np.ones(samples.shape[2])
        f, _ = linear_plane(lambda A, _, s: vector_step(np.array(A), s), samples, [], start, stop)
    else:
        f, _ = kernel_plane(beta_step, vector_step, samples, sigma, stop)
    return lambda queries: np.array([f(X) for X in queries])
