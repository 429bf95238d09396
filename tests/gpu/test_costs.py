"""A cost replayed on the GPU gives the numbers that it gives on the host."""

import autograd
import autograd.numpy as np
import autograd.scipy.special as special
import autograd.scipy.stats as stats
import numpy
import pytest
import scipy.sparse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse.linalg import aslinearoperator

import manifolds_nc as mnc
from manifolds_nc import linalg
from manifolds_nc.autodiff import Derivatives
from manifolds_nc.autodiff.device import fusion
from manifolds_nc.backend import xp
from tests.autodiff.test_replay import BRANCHING, COSTS, STEPS, A, expression
from tests.gpu import standin


@pytest.fixture(autouse=True)
def quiet():
    """As within `solve`."""
    with numpy.errstate(all="ignore"):
        yield


def agrees(gpu, cost, shapes, dtype=float, data=(), hessian=True):
    rng, host, device = numpy.random.default_rng(0), Derivatives(cost, data=data), Derivatives(cost, data=gpu(data))
    for _ in range(3):
        arrays, directions = (tuple(rng.standard_normal(shape).astype(dtype) for shape in shapes) for _ in range(2))
        found, expected = device.evaluate(*gpu(arrays)), host.evaluate(*arrays)
        if hessian:
            found += device.hessian(*gpu(arrays))(*gpu(directions))
            expected += tuple(host.hessian(*arrays)(*directions))
        for a, b in zip(found, expected, strict=True):
            assert xp.on_device(a) and a.shape == b.shape and a.dtype == b.dtype
            assert_allclose(a.get(), b, rtol=0, atol=numpy.finfo(dtype).eps ** 0.6 * (1 + abs(b).max()))
    assert device.refusal is None


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, min_size=1, max_size=8), st.sampled_from([3, 17]))
def test_random_expressions(gpu, program, n):
    agrees(gpu, expression(program, n), [(n, n)] * 2)


def definite(x):
    return x @ x.T + np.eye(4, dtype=x.dtype)


def of_unit(*functions):
    return lambda x: sum(np.sum(f(0.5 + np.tanh(x) / 3) * (1 + A)) for f in functions)


S = scipy.sparse.csr_array(numpy.triu(A))
UFUNCS = "sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh exp exp2 expm1 log log2 log10 log1p sqrt"
SPECIAL = "erf erfc erfinv expit logit gamma gammaln digamma rgamma"
MORE = {
    "ufuncs": of_unit(*(getattr(np, name) for name in UFUNCS.split())),
    "more ufuncs": of_unit(np.sinc, np.fabs, np.reciprocal, np.square, np.deg2rad, lambda x: np.arccosh(1 + x)),
    "binary": lambda x: sum(
        np.sum(f(x, x.T + 3) ** 2) for f in (np.arctan2, np.hypot, np.logaddexp, np.minimum, np.mod)
    ),
    "special": of_unit(*(getattr(special, name) for name in SPECIAL.split())),
    "beta": of_unit(lambda x: special.betaln(x, 2 * x), lambda x: special.multigammaln(x + 3, 2)),
    "logsumexp": lambda x: special.logsumexp(x) + np.sum(special.logsumexp(x, 0) ** 2),
    "matrix functions": lambda x: sum(np.sum(f(definite(x)) * A) for f in (linalg.logm, linalg.sqrtm, linalg.logdet)),
    "expm": lambda x: np.sum(linalg.expm(np.stack([x, x.T])) * A),
    "sparse": lambda x: x[0] @ S @ x[1] + np.sum((S @ x) ** 3) + np.sum(linalg.matmul(x, S) ** 2),
    "batched solve": lambda x: np.sum(np.linalg.solve(definite(x), np.stack([x, A])) ** 2),
    "pinv": lambda x: np.sum(np.linalg.pinv(x[:2]) ** 2),
    "norms": lambda x: np.linalg.norm(x[0], 3) + np.linalg.norm(x, "nuc") + np.sum(np.linalg.norm(x, axis=1)),
    "dot in three axes": lambda x: np.sum(np.dot(x, np.stack([x, A])) ** 2) + np.sum(np.dot(x[0, 0], x)),
    "inner": lambda x: np.sum(np.inner(x, x) ** 2) + np.einsum("ki,ij", x, x)[0, 1],
    "rearranged": lambda x: np.sum(np.rot90(x) * np.flipud(x) * np.moveaxis(x, 0, 1) * np.tril(x)),
    "joined": lambda x: np.sum(np.hstack([x, A, x**2]) ** 3) + np.sum(np.append(x[0], A[0]) ** 2),
    "split": lambda x: np.sum(np.split(x, numpy.array([1]))[1] ** 3) + np.sum(np.pad(x, 1, "constant") ** 3),
    "diagonals": lambda x: np.sum(np.diagonal(x, 0, -1, -2) ** 3) + np.sum(np.diff(x) ** 4) + np.trace(x) ** 2,
    "index in a tuple": lambda x: np.sum(x[np.arange(4), np.argmax(x, axis=1)] ** 3) + np.sum(x[[0, 2]] ** 3),
    "lists": lambda x: np.sum(np.add(x, [1.0, 2, 3, 4]) ** 3) + np.sum(np.multiply(x, [1, 2, 3, 4]) ** 2),
    "dot of vectors": lambda x: (
        np.dot(x[0], x[1]) ** 2 + np.tensordot(x, x**2, ([1, 0], [0, 1])) + np.inner(x[0], x[2])
    ),
    "masked logsumexp": lambda x: special.logsumexp(x[0] + np.array([0, 0, 0, 900]), b=np.array([1.0, 2, 1, 0])),
    "constant": lambda x: np.sum(A) + 0 * np.sum(np.sign(x)),
}


REPLAYED = COSTS | MORE


@pytest.mark.parametrize("name", REPLAYED)
def test_what_is_replayed(gpu, name):
    agrees(gpu, REPLAYED[name], [(4, 4)])


def test_float32_stays_float32(gpu):
    B = A.astype(np.float32)
    agrees(gpu, lambda x: np.mean(np.maximum(x @ B, 0.1) ** 3) + linalg.logdet(definite(x)) / 3, [(4, 4)], np.float32)


def test_data_on_the_device(gpu):
    def cost(x, B, T):
        return (
            np.sum((B - B.mean(axis=0)) @ x**2)
            + x[0] @ (B.T @ B) @ x[0]
            + np.sum((T @ x) ** 3)
            + np.mean(T @ x)
            + more(x, B)
        )

    def more(x, B):
        return np.sum(np.asarray(B).copy().dot(x) * np.cov(B)) * np.linalg.eigvalsh(B.T @ B)[-1]

    agrees(gpu, cost, [(4, 4)], data=(A, S))


@pytest.mark.parametrize("name", BRANCHING)
def test_control_flow_is_refused_with_its_cause(gpu, name):
    with pytest.raises(TypeError, match="cost cannot run on the GPU, because (it (branches|reads|uses)|the shape)"):
        Derivatives(BRANCHING[name]).evaluate(gpu(A))


@pytest.mark.parametrize(
    "cost, name",
    [
        (lambda x: np.sum(stats.norm.logcdf(x)), "logcdf, which has no form on the GPU"),
        (lambda x: np.sum(x - np.median(x)), "median, which has no form"),
        (lambda x: np.sum(np.linalg.qr(x)[1]), "qr, which has no derivative"),
        (lambda x: np.sum(linalg.matmul(aslinearoperator(A), x)), "a linear operator cannot move to the GPU"),
        (lambda x: np.max(x, initial=0.0), "max arguments that CuPy does not take|initial"),
    ],
)
def test_an_operation_without_a_form_is_named(gpu, cost, name):
    with pytest.raises(TypeError, match=name):
        Derivatives(cost).evaluate(gpu(A))


def test_a_users_primitive_does_not_run_on_the_host(gpu):
    softplus = autograd.extend.primitive(lambda x: numpy.logaddexp(0, numpy.asarray(x)))
    autograd.extend.defvjp(softplus, lambda _, x: lambda g: g * special.expit(x))
    with pytest.raises(TypeError, match="no form on the GPU"):
        mnc.solve(mnc.Problem(mnc.Euclidean(3), lambda x: np.sum(softplus(x))), device="cuda")


def test_an_array_on_the_device_that_the_cost_closes_over(gpu):
    B = gpu(A)
    with pytest.raises(Exception) as caught:
        mnc.solve(mnc.Problem(mnc.Sphere(4), lambda x: x @ B @ x), device="cuda")
    assert "through data=" in caught.value.__notes__[0]


def test_constants_are_uploaded_once_and_nothing_large_comes_back(counts, rng):
    B = rng.standard_normal((300, 200))
    problem = mnc.Problem(mnc.Sphere(200), lambda x: np.sum(np.tanh(B @ x) ** 2))
    assert mnc.solve(problem, mnc.TrustRegions(), device="cuda", seed=0, starts=2).converged
    assert B.nbytes < counts["uploaded"] < 1.1 * B.nbytes and counts["downloaded"] < 0.2 * B.nbytes


@pytest.mark.parametrize("size", [3, 20_000])
def test_a_constant_that_a_callback_changes_in_place(gpu, size):
    target = numpy.zeros(size)

    def callback(state):
        target[1] = min(state.iteration, 5)

    problem = mnc.Problem(mnc.Euclidean(size), lambda x: np.sum(np.cosh((x - target) / 5)))
    result = mnc.solve(problem, device="cuda", seed=0, callback=callback)
    assert result.converged and result.point[1] == pytest.approx(5, abs=1e-5)


def test_data_on_the_device_that_a_callback_changes_in_place(gpu):
    def callback(state):
        target[1] = min(state.iteration, 5)

    target = gpu(numpy.zeros(3))
    problem = mnc.Problem(mnc.Euclidean(3), lambda x, t: np.sum(np.cosh((x - 2 * t) / 9)), data=(target,))
    assert mnc.solve(problem, seed=0, callback=callback).point.get() == pytest.approx([0, 10, 0], abs=1e-5)


def test_a_run_of_elementwise_operations_is_one_launch(counts):
    derivatives, x = (
        Derivatives(lambda x: np.sum(np.exp(-(np.sin(x) ** 2) / 3) + np.sqrt(1 + x * x))),
        xp.place(A, True),
    )
    for _ in range(3):
        counts.clear()
        derivatives.evaluate(x)
    assert counts["launches"] <= 6 and not counts["waits"] + counts["uploads"]


def test_every_kernel_compiles_for_hopper(counts):
    nvrtc = pytest.importorskip("cupy_backends.cuda.libs").nvrtc
    fusion._kernel.cache_clear()
    standin.kernels.clear()
    names = [function.__name__ for function in fusion._SOURCES if isinstance(function, numpy.ufunc)]

    def every_ufunc(x):
        return [np.where(getattr(np, name)(*[np.sin(x), x][: getattr(numpy, name).nin]), x, 2) for name in names]

    for dtype in (np.float32, np.float64):
        Derivatives(None).call(every_ufunc, xp.place(A.astype(dtype), True))
    assert len(standin.kernels) >= 2 * len(names) - 2
    for cost in REPLAYED.values():
        Derivatives(cost).evaluate(xp.place(A, True))
    functions = []
    for i, (inputs, output, body, _) in enumerate(standin.kernels):
        parameters = f"{inputs}, {output.replace(' ', '& ')}".replace("float64", "double").replace("float32", "float")
        functions.append(f"__global__ void kernel{i}({parameters}) {{ {body} }}")
    program = nvrtc.createProgram("\n".join([fusion.PREAMBLE, *functions]), "kernels.cu", [], [])
    nvrtc.compileProgram(program, ["-arch=sm_90"])
    assert len(functions) > 100 and len(nvrtc.getCUBIN(program)) > 10_000
