"""The prox operators and the difference operator."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from oracle import STRUCTURES, difference_operator, group_norm, minimise, total_variation
from scipy.sparse import vstack
from sklearn.exceptions import ConvergenceWarning

import structsparse as ss

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40, phases=[Phase.generate])
weights = st.sampled_from([0.01, 0.3, 1.0, 5.0, 200.0])
TOL = 1e-10


def vectors(size):
    """Ties and zeros are common, as they are where a prox has its kinks."""
    return arrays(np.float64, size, elements=st.integers(-640, 640).map(lambda k: k / 64))


@st.composite
def grids(draw):
    mask = ~draw(arrays(bool, array_shapes(max_dims=3, min_side=1, max_side=5)))
    mask[(slice(2),) * mask.ndim] = True
    return ss.Grid(mask, boundary=draw(st.sampled_from(["free", "zero"])) if mask.size > 1 else "zero")


@st.composite
def graphs(draw):
    size = draw(st.integers(2, 20))
    nodes = st.integers(0, size - 1)
    edges = sorted({(0, 1)} | {(min(pair), max(pair)) for pair in draw(st.lists(st.tuples(nodes, nodes), max_size=40))})
    return ss.Graph(edges, n_features=size, weights=draw(arrays(float, len(edges), elements=st.floats(0.125, 4))))


structures = grids() | graphs() | st.just(STRUCTURES["mesh"])


class L1:
    def __init__(self, draw):
        self.size = draw(st.integers(1, 70))
        self.prox, self.penalty = ss.prox.l1, cp.norm1

    def project(self, v, radius):
        return np.clip(v, -radius, radius)


class Group:
    def __init__(self, draw):
        self.size = draw(st.integers(1, 70))
        self.groups = draw(arrays(int, self.size, elements=st.integers(-2, 6)))

    def prox(self, v, weight):
        return ss.prox.group(v, weight, self.groups)

    def penalty(self, x):
        return group_norm(x, self.groups)

    def project(self, v, radius):
        norms = np.array([np.linalg.norm(v[self.groups == label]) for label in self.groups])
        return v * radius / np.maximum(norms, radius)


class TV:
    def __init__(self, draw):
        self.structure = draw(structures)
        self.size = self.structure.n_features

    def prox(self, v, weight):
        return ss.prox.tv(v, weight, self.structure, tol=TOL)

    def penalty(self, x):
        return total_variation(x, self.structure)

    def project(self, v, radius):
        operator, site_weights = difference_operator(self.structure)
        flow = cp.Variable((len(operator), len(site_weights)))
        image = sum(axis.T @ flow[k] for k, axis in enumerate(operator))
        inside = [cp.norm(flow, 2, axis=0) <= radius * site_weights]
        # An interior-point method gets the value right, but the point only to the square root of that.
        cp.Problem(cp.Minimize(cp.sum_squares(image - v)), inside).solve(cp.SCS, eps=1e-10)
        return image.value


def slack(v):
    """The prox's objective is 1-strongly convex and at most |v|^2 / 2, so its gap bounds the distance by this."""
    return np.sqrt(TOL) * np.linalg.norm(v)


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", [L1, Group, TV])
class TestProperties:
    @seeded
    @given(data=st.data(), weight=weights)
    def test_firmly_non_expansive(self, kind, data, weight):
        operator = kind(data.draw)
        u, v = data.draw(vectors(operator.size)), data.draw(vectors(operator.size))
        moved = operator.prox(u, weight) - operator.prox(v, weight)
        assert np.linalg.norm(moved - (u - v) / 2) <= np.linalg.norm(u - v) / 2 + slack(u) + slack(v)

    @seeded
    @given(data=st.data(), weight=weights)
    def test_moreaus_identity(self, kind, data, weight):
        operator = kind(data.draw)
        v = data.draw(vectors(operator.size))
        assert np.linalg.norm(operator.prox(v, weight) + operator.project(v, weight) - v) <= slack(v) + 1e-5

    @seeded
    @given(data=st.data(), weight=weights)
    def test_no_worse_than_cvxpy(self, kind, data, weight):
        operator = kind(data.draw)
        v, x = data.draw(vectors(operator.size)), cp.Variable(operator.size)
        objective = cp.sum_squares(x - v) / 2 + weight * operator.penalty(x)
        minimise(objective)
        optimum = objective.value
        x.value = operator.prox(v, weight)
        assert objective.value <= optimum * (1 + 2 * TOL) + 1e-14 * (v @ v)

    @seeded
    @given(data=st.data(), weight=weights)
    def test_float32_agrees_and_the_input_is_untouched(self, kind, data, weight):
        operator = kind(data.draw)
        v = data.draw(vectors(operator.size))
        single = v.astype(np.float32)
        out = operator.prox(single, weight)
        assert out.dtype == np.float32
        assert np.linalg.norm(out - operator.prox(v, weight)) <= 2 * slack(v)
        np.testing.assert_array_equal(single, v)

    @seeded
    @given(data=st.data())
    def test_no_weight_is_the_identity(self, kind, data):
        operator = kind(data.draw)
        v = data.draw(vectors(operator.size))
        np.testing.assert_array_equal(operator.prox(v, 0), v)


@seeded
@given(data=st.data(), structure=structures)
def test_the_adjoint_is_the_transpose(data, structure):
    w = data.draw(vectors(structure.n_features))
    slopes = structure.differences.apply(w)
    flow = data.draw(vectors(slopes.size))
    assert slopes @ flow == w @ structure.differences.adjoint(flow)  # exact in multiples of 1/64


@seeded
@given(data=st.data(), structure=structures)
def test_the_differences_are_those_of_the_definition(data, structure):
    w = data.draw(vectors(structure.n_features))
    operator = vstack(difference_operator(structure)[0])
    differences = structure.differences
    np.testing.assert_array_equal(differences.adjoint(differences.apply(w)), operator.T @ (operator @ w))


def test_the_differences_at_hubs_are_those_of_the_definition():
    rng = np.random.default_rng(0)
    edges = np.unique([(hub, j) for hub, degree in enumerate([63, 64, 65, 300]) for j in range(4, 4 + degree)], axis=0)
    graph, w = ss.Graph(edges, n_features=310), rng.integers(-9, 9, 310).astype(float)
    (operator,), _ = difference_operator(graph)
    np.testing.assert_array_equal(graph.differences.adjoint(graph.differences.apply(w)), operator.T @ (operator @ w))


@pytest.mark.parametrize("degree", [15, 63, 64, 300])
def test_tv_on_a_star_moves_the_hub_by_the_sum_of_its_edges(degree):
    """While no leaf meets the hub, each edge's flow is at its bound."""
    weights, leaves = np.linspace(0.5, 1.5, degree), np.resize([3.0, -2.0, 4.0], degree)
    star = ss.Graph([(0, j + 1) for j in range(degree)], n_features=degree + 1, weights=weights)
    flows = 0.01 * weights * np.sign(leaves)
    out = ss.prox.tv(np.r_[0, leaves], 0.01, star, tol=1e-13)
    np.testing.assert_allclose(out, np.r_[flows.sum(), leaves - flows], atol=1e-5)


BOX = ss.Grid(np.ones((6, 7), bool))
IMAGE = np.random.default_rng(0).normal(size=(6, 7))


@pytest.mark.parametrize(
    "prox",
    [
        lambda v: ss.prox.l1(v, 0.5),
        lambda v: ss.prox.group(v, 0.5, np.arange(42) % 5),
        lambda v: ss.prox.tv(v, 0.5, BOX),
    ],
    ids=["l1", "group", "tv"],
)
def test_an_image_keeps_its_shape_in_any_layout(prox):
    np.testing.assert_array_equal(prox(np.asfortranarray(IMAGE)), prox(IMAGE.ravel()).reshape(6, 7))


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 2.0**-100), ("f4", 2.0**100), ("f8", 2.0**-700), ("f8", 2.0**700)])
@pytest.mark.parametrize(
    "prox",
    [ss.prox.l1, lambda v, t: ss.prox.group(v, t, np.arange(42) // 2), lambda v, t: ss.prox.tv(v, t, BOX)],
    ids=["l1", "group", "tv"],
)
def test_values_whose_squares_leave_the_range_of_floats(prox, dtype, scale):
    np.testing.assert_allclose(prox((IMAGE * scale).astype(dtype), scale / 2) / scale, prox(IMAGE, 0.5), atol=0.01)


def test_tv_is_not_misled_by_a_large_mean():
    np.testing.assert_allclose(ss.prox.tv(IMAGE + 1e7, 0.5, BOX) - 1e7, ss.prox.tv(IMAGE, 0.5, BOX), atol=0.01)


@pytest.mark.parametrize("structure", [ss.Grid(np.arange(5) % 2), ss.Graph([], n_features=2)], ids=["grid", "graph"])
def test_tv_leaves_features_with_no_neighbour_alone(structure):
    np.testing.assert_array_equal(ss.prox.tv([1, 5], 1, structure), [1, 5])


def test_tv_warns_when_it_runs_out_of_steps():
    with pytest.warns(ConvergenceWarning, match="max_iter=2 "):
        ss.prox.tv(IMAGE, 0.5, BOX, max_iter=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.prox.l1([1, np.nan], 1), "NaN or infinite at entry 1"),
        (lambda: ss.prox.l1([1j], 1), "real numbers"),
        (lambda: ss.prox.l1([1], -1), "weight must be"),
        (lambda: ss.prox.group([1, 2], 1, [0]), "each of the 2 entries"),
        (lambda: ss.prox.group([1, 2], 1, [0, np.nan]), "no label at entry 1"),
        (lambda: ss.prox.tv(IMAGE[1:], 1, BOX), "42 features, but v has 35"),
        (lambda: ss.prox.tv(IMAGE.T, 1, BOX), r"shape \(7, 6\)"),
        (lambda: ss.prox.tv(IMAGE, np.inf, BOX), "weight must be"),
        (lambda: ss.prox.tv(IMAGE, 1, BOX, max_iter=0), "max_iter must be"),
        (lambda: ss.prox.tv(IMAGE, 1, BOX, n_threads=0), "n_threads must be"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def graded_matrix(shape, values, seed=0):
    """A matrix with the given singular values, and its singular vectors."""
    rng = np.random.default_rng(seed)
    left, right = (np.linalg.qr(rng.normal(size=(side, len(values))))[0] for side in shape)
    return left * values @ right.T, left, right


@pytest.mark.parametrize("shape", [(5, 5), (40_000, 6), (7, 3_000), (90, 60)])
@pytest.mark.parametrize("values", [(3, 2, 2, 1, 0.5), (1, 1e-3, 1e-7, 1e-10), (1,)], ids=["full", "graded", "rank 1"])
@pytest.mark.parametrize("weight", [0, 1e-9, 1e-4, 0.7, 4])
def test_trace_shrinks_singular_values_to_full_precision(shape, values, weight):
    M, left, right = graded_matrix(shape, np.array(values))
    expected = left * np.maximum(np.array(values) - weight, 0) @ right.T
    for n_threads in (1, 2):
        assert np.linalg.norm(ss.prox.trace(M, weight, n_threads=n_threads) - expected) < 1e-12


@seeded
@given(array_shapes(min_dims=2, max_dims=2, max_side=6).flatmap(vectors), weights)
def test_trace_and_the_projection_on_the_spectral_ball_add_up(M, weight):
    left, values, right = np.linalg.svd(M, full_matrices=False)
    np.testing.assert_allclose(ss.prox.trace(M, weight) + left * np.minimum(values, weight) @ right, M, atol=1e-10)


@pytest.mark.parametrize(("dtype", "scale"), [(np.float32, 1e30), (np.float64, 1e200), (np.float64, 1e-200)])
def test_trace_keeps_the_precision_and_the_scale_of_its_input(dtype, scale):
    shrunk = ss.prox.trace(np.diag([3 * scale, scale]).astype(dtype), 2 * scale)
    assert shrunk.dtype == dtype
    np.testing.assert_allclose(shrunk / scale, np.diag([1, 0]), atol=1e-6)


@pytest.mark.parametrize(("M", "message"), [([1, 2], "must be a matrix"), ([[1, np.nan]], "NaN or infinite")])
def test_trace_names_bad_input(M, message):
    with pytest.raises(ValueError, match=message):
        ss.prox.trace(M, 1)
