"""The steps of `Chains` in flat space and on a sphere, compiled. Each makes one pass where the array form makes ten."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np

from ...backend import Array, threads
from ...manifolds import Sphere
from .chains import Chains, Place
from .noise import Normals

# Sums may be reordered, but NaN and infinity keep their meaning.
_compile = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


class FusedNormals(Normals):
    """The same numbers, to rounding. A large block is drawn on another core while the last one is in use."""

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.words, self.buffers = self.source.bit_generator.state["state"]["state"], list(np.empty((2, *self.shape)))
        self.pool = ThreadPoolExecutor(1) if math.prod(self.shape) >= 2**15 and threads.cores() > 1 else None
        self.ahead = self.pool and self.pool.submit(self._fill)

    def _fill(self) -> Array:
        self.buffers.reverse()
        fill_normal(self.words, self.buffers[0].reshape(-1))
        return self.buffers[0]

    def draw(self) -> Array:
        if not (self.pool and self.ahead):
            return self._fill()
        block, self.ahead = self.ahead.result(), self.pool.submit(self._fill)
        return block


class FusedChains(Chains):
    """A step overwrites the place that it is given."""

    normals = FusedNormals

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.sphere, self.shape = type(self.motions[0].manifold) is Sphere, self.pieces[0][1]
        self.place: Any = None

    def _own(self, at: Place) -> Place:
        """The place, in arrays that the kernels may write to."""
        if at is not self.place:
            rows = np.empty((4, *at.gradient.shape), at.gradient.dtype)
            self.x, self.g, self.y, self.w = rows
            self.x[:], self.g[:] = at.arrays[0].reshape(self.x.shape), at.gradient
            self.place = Place([self.x.reshape(self.shape)], at.cost.copy(), self.g)
            self.proposal = [self.y.reshape(self.shape)]
            self.rows, self.steps = rows, np.empty(len(self.x))
        self.place.frames = None
        return self.place

    def _rows(self, gradient: Array) -> Array:
        return np.ascontiguousarray(gradient if gradient.ndim == 2 else gradient.reshape(self.x.shape))

    def repeat(self, at: Place, count: int, step: float, beta: float, adjusted: bool) -> Place:
        if count > 1 and not adjusted and (gradients := self.costs.gradients):  # no cost is needed on the way
            at = self._own(at)
            x, g, sphere, array = self.x, at.gradient, self.sphere, at.arrays[0]
            for _ in range(count - 1):
                drift(x, g, next(self.noise), step, beta, sphere)
                try:
                    g = self._rows(gradients(array)[0])
                except (ArithmeticError, ValueError):
                    g = g * math.nan
            self.costs.objective.evaluations += (count - 1) * len(x)
            at.gradient, count = g, 1
        return super().repeat(at, count, step, beta, adjusted)

    def unadjusted(self, at: Place, step: Any, beta: Any) -> Place:
        at = self._own(at)
        drift(self.x, at.gradient, next(self.noise), step, beta, self.sphere)
        at.cost, gradient = self.costs(at.arrays)
        at.gradient = self._rows(gradient)  # on a sphere it is left to the next step to project it
        return at

    def adjusted(self, at: Place, step: Any, beta: Any) -> Place:
        at, self.steps[:] = self._own(at), step
        propose(self.rows, next(self.noise), self.steps, beta, self.sphere)
        cost, gradient = self.costs(self.proposal)
        gradient, thresholds = self._rows(gradient), next(self.thresholds)
        decide(
            self.rows, at.cost, cost, gradient, thresholds, self.steps, beta, self.sphere, self.plunge, self.accepted
        )
        return at


@_compile
def drift(x: Array, g: Array, noise: Array, step: float, beta: float, sphere: bool) -> None:
    scale, size = math.sqrt(2 * step / beta), x.shape[1]
    for i in range(len(x)):
        along = square = 0.0
        for j in range(size if sphere else 0):
            along += x[i, j] * (scale * noise[i, j] - step * g[i, j])
        for j in range(size):
            y = (1 - along) * x[i, j] + (scale * noise[i, j] - step * g[i, j])
            x[i, j], square = y, square + y * y
        shrink = 1 / math.sqrt(square) if sphere else 1.0
        for j in range(size if sphere else 0):
            x[i, j] *= shrink


@_compile
def propose(rows: Array, noise: Array, steps: Array, beta: float, sphere: bool) -> None:
    """From the points and gradients in `rows`, the proposals and displacements there."""
    x, g, y, w = rows[0], rows[1], rows[2], rows[3]
    size = x.shape[1]
    for i in range(len(x)):
        step, scale = steps[i], math.sqrt(2 * steps[i] / beta)
        for j in range(size):
            w[i, j] = scale * noise[i, j] - step * g[i, j]
            y[i, j] = x[i, j] + w[i, j]
        if sphere:
            along = square = length = 0.0
            for j in range(size):
                along += x[i, j] * w[i, j]
            for j in range(size):
                w[i, j] -= along * x[i, j]
                square += w[i, j] * w[i, j]
            angle = math.sqrt(square)
            cos, sinc = math.cos(angle), math.sin(angle) / angle if angle else 1.0
            for j in range(size):
                y[i, j] = cos * x[i, j] + sinc * w[i, j]
                length += y[i, j] * y[i, j]
            shrink = 1 / math.sqrt(length)
            for j in range(size):
                y[i, j] *= shrink


@_compile
def decide(
    rows: Array, cost: Array, new: Array, gradient: Array, thresholds: Array, steps: Array, beta: float, sphere: bool,
    plunge: float, accepted: Array,
) -> None:  # fmt: skip
    x, g, y, w = rows[0], rows[1], rows[2], rows[3]
    size = x.shape[1]
    for i in range(len(x)):
        half, normal, square, slopes, cos, turn = steps[i] / 2, 0.0, 0.0, 0.0, 1.0, 0.0
        if sphere:
            for j in range(size):
                normal += y[i, j] * gradient[i, j]
                square += w[i, j] * w[i, j]
            angle = math.sqrt(square)
            cos, turn = math.cos(angle), angle * math.sin(angle)
        for j in range(size):
            h = gradient[i, j] - normal * y[i, j]
            slopes += g[i, j] * (w[i, j] + half * g[i, j]) + h * (cos * w[i, j] - turn * x[i, j] - half * h)
        log_ratio = beta * (cost[i] - new[i] + slopes / 2)
        if (log_ratio > thresholds[i] or beta * (cost[i] - new[i]) > plunge) and abs(log_ratio) < math.inf:
            cost[i] = new[i]
            accepted[i] += 1
            for j in range(size):
                x[i, j], g[i, j] = y[i, j], gradient[i, j] - normal * y[i, j]


def _ziggurat(edge: float) -> tuple[Array, Array, Array]:
    """256 layers of equal area under exp(-x²/2), the lowest with the tail beyond `edge` (Marsaglia and Tsang).

    For each: its width, the share of that which lies wholly under the curve, both for 52 bits, and its lower level.
    """
    area = edge * math.exp(-edge * edge / 2) + math.sqrt(math.pi / 2) * math.erfc(edge / math.sqrt(2))
    x = np.zeros(256)
    x[255] = edge
    for i in range(254, 0, -1):
        x[i] = math.sqrt(-2 * math.log(area / x[i + 1] + math.exp(-(x[i + 1] ** 2) / 2)))
    widths = np.r_[area * math.exp(edge * edge / 2), x[1:]]
    return widths / 2**52, (np.roll(x, 1) / widths * 2**52).astype(np.int64), np.exp(-x * x / 2)


_EDGE = 3.6541528853610088
_WIDTHS, _INNER, _LEVELS = _ziggurat(_EDGE)
_SIGNED = np.r_[_WIDTHS, -_WIDTHS]  # a table in place of a branch that is never predicted
_u = np.uint64


@numba.njit(inline="always")
def _sfc64(state: Any) -> Any:
    a, b, c, count = state
    bits = a + b + count
    return bits, (b ^ (b >> _u(11)), c + (c << _u(3)), (c << _u(24) | c >> _u(40)) + bits, count + _u(1))


@numba.njit(inline="always")
def _uniform(state: Any) -> Any:
    bits, state = _sfc64(state)
    return np.int64(bits >> _u(11)) / 2**53, state


@numba.njit(cache=True, nogil=True, error_model="numpy")
def fill_normal(words: Array, out: Array) -> None:
    """What NumPy's `standard_normal` gives on SFC64 from this state, with the state kept in registers."""
    state = words[0], words[1], words[2], words[3]
    for i in range(len(out)):
        while True:
            bits, state = _sfc64(state)
            layer, position = bits & _u(255), np.int64(bits >> _u(9) & _u(2**52 - 1))
            x = position * _SIGNED[bits & _u(511)]
            if position < _INNER[layer]:
                break
            u, state = _uniform(state)
            if layer:
                if _LEVELS[layer] + u * (_LEVELS[layer - _u(1)] - _LEVELS[layer]) < math.exp(-x * x / 2):
                    break
                continue
            while True:
                v, state = _uniform(state)
                x = -math.log1p(-u) / _EDGE
                if -2 * math.log1p(-v) > x * x:
                    break
                u, state = _uniform(state)
            x = -(_EDGE + x) if position >> 8 & 1 else _EDGE + x
            break
        out[i] = x
    words[0], words[1], words[2], words[3] = state
