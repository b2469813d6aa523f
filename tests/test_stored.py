"""Pickles name only what is public, old ones still load, and copies are cheap."""

import copy
import io
import json
import os
import pickle
import pickletools
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import joblib
import numpy as np
import pytest
from geomstats.geometry.euclidean import Euclidean
from geomstats.geometry.product_manifold import ProductManifold
from geomstats.geometry.scalar_product_metric import ScalarProductMetric
from geomstats.geometry.spd_matrices import SPDLogEuclideanMetric, SPDMatrices
from geomstats.learning.frechet_mean import FrechetMean
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import geomstats_warped as gw
from geomstats_warped import _migration, learning
from geomstats_warped.warped.space import WarpedSpace
from tests.stored import cases

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "tests" / "stored" / "format1"
FILES = sorted([*FOLDER.glob("*.pickle"), *FOLDER.glob("*.joblib")])
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
#: Arrays and cloudpickle's functions have no public form.
UNAVOIDABLE = "numpy._core.", "cloudpickle."
#: Spaces of geomstats, whose shallow copies share the original's metric.
FOREIGN = "mahalanobis", "product"


class Plane(WarpedSpace):
    def __init__(self):
        super().__init__(gw.IsotropicNormalDistributions(1)._geometry)


def reloaded(value):
    return pickle.loads(pickle.dumps(value))


def through_joblib(value):
    file = io.BytesIO()
    joblib.dump(value, file)
    return joblib.load(io.BytesIO(file.getvalue()))


def through_cloudpickle(value):
    return pickle.loads(cloudpickle.dumps(value))


COPIERS = [copy.copy, copy.deepcopy, reloaded, through_joblib, through_cloudpickle]


def names_in(data):
    """Return the module and the name of every global in a pickle's opcodes."""
    found, pushed, memo = set(), [], []
    for opcode, argument, _ in pickletools.genops(data):
        if opcode.name == "MEMOIZE":
            memo.append(pushed[-1])
        elif opcode.name != "FRAME":
            if opcode.name == "STACK_GLOBAL":
                found.add(tuple(pushed[-2:]))
            pushed.append(memo[argument] if opcode.name.endswith("BINGET") else argument)
    return found


def private_names(data):
    names = {".".join(pair) for pair in names_in(data)}
    private = re.compile(r"\._|^geomstats_warped\.numerics|Warping$")
    return {name for name in names if private.search(name) and not name.startswith(UNAVOIDABLE)}


def load(path):
    return joblib.load(path) if path.suffix == ".joblib" else pickle.loads(path.read_bytes())


def assert_answers(model, X, expected, rtol):
    found = cases.answers(model, np.array(X))
    assert found.keys() == expected.keys()
    for key in expected:
        assert_allclose(np.asarray(found[key], float), expected[key], rtol=rtol, err_msg=key)


def check_old(path):
    stored = ANSWERS[path.name.split(".")[0]]
    for model in (load(path), reloaded(load(path))):
        assert_answers(model, stored["X"], stored["answers"], 1e-10)
        assert not private_names(pickle.dumps(model))


# Pickles of format 1


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_an_old_pickle_gives_its_answers(path):
    check_old(path)


@pytest.mark.parametrize("move_modules", [False, True])
def test_old_pickles_load_when_internal_names_are_gone(tmp_path, move_modules):
    # The other process imports this file too, and may have no such module.
    from geomstats_warped.numerics.compiled import jit

    package = tmp_path / "geomstats_warped"
    shutil.copytree(Path(gw.__file__).parent, package, ignore=shutil.ignore_patterns("*.pyc"))
    if move_modules:
        (package / "numerics").rename(tmp_path / "moved")
        (package / "numerics").mkdir()
        (package / "numerics" / "__init__.py").touch()
        (tmp_path / "moved").rename(package / "numerics" / "moved")
    for path in set(package.rglob("*.py")) - {package / "_migration.py"}:
        source = path.read_text("utf-8")
        if move_modules:
            source = source.replace("_warped.numerics", "_warped.numerics.moved")
        source = re.sub(r"\b(Foreign|\w+Warping)\b", r"New\1", source)
        if source != path.read_text("utf-8"):
            path.write_text(source, "utf-8")
    # No kernel uses a renamed class, so those of untouched files need not compile again.
    reuse = (
        "" if move_modules else f"sys.modules[{jit.__name__!r}]._digest = lambda: {jit._digest()!r}"
    )
    code = f"""
import pickle, sys
# Nothing has imported the package yet.
pickle.loads(open({str(FOLDER / "neighbors_warped.pickle")!r}, "rb").read())
from tests import test_stored
assert test_stored.gw.__file__ == {str(package / "__init__.py")!r}
{reuse}
for path in test_stored.FILES:
    test_stored.check_old(path)
"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    command = [sys.executable, "-c", code]
    result = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_table_lists_just_the_internal_names_of_the_old_pickles():
    files = [path for path in FILES if path.suffixes == [".pickle"]]
    named = set().union(*(private_names(path.read_bytes()) for path in files))
    listed = {
        f"geomstats_warped.{module}.{name}"
        for module, classes in _migration.INTERNAL.items()
        for name in classes
    }
    assert {name for name in named if name.startswith("geomstats_warped")} == listed


@pytest.mark.parametrize("name", cases.CASES)
def test_an_old_object_keeps_no_more_than_a_new_one(name):
    old, new = load(FOLDER / f"{name}.pickle"), cases.build(name)[0]
    assert vars(old).keys() == vars(reloaded(new)).keys()


def test_a_later_format_is_refused():
    space = gw.VonMisesFisherDistributions(3)
    for model in (space, learning.KMeans(space)):
        with pytest.raises(ValueError, match="has format 3.*upgrade"):
            model.__setstate__({**model.__getstate__(), "_stored_format": 3})


# New pickles


def test_the_cases_cover_every_public_class_but_the_bases():
    public = {getattr(module, name) for module in (gw, learning) for name in module.__all__}
    public = {cls for cls in public if isinstance(cls, type) and not issubclass(cls, Exception)}
    public -= {gw.Space, gw.Metric, gw.Family, gw.Warping}
    public -= {gw.WarpedSpace, gw.WarpedFamily, gw.LocationScaleFamily}
    # These are newer than format 1; their own tests pickle them.
    public -= {learning.MinimumDistanceToMean, gw.ComplexNormalMetric}
    public -= {gw.ComplexNormalDistributions, gw.CenteredComplexNormalDistributions}
    models = [load(path) for path in FILES]
    assert public <= {type(own) for m in models for own in (m, getattr(m, "metric", None))}


@pytest.mark.parametrize("name", cases.CASES)
def test_a_new_pickle_is_public_and_gives_the_same_answers(name):
    model, X = cases.build(name)
    assert not private_names(pickle.dumps(model)) | private_names(cloudpickle.dumps(model))
    copies = [copier(model) for copier in COPIERS]
    expected = cases.answers(model, X)
    assert not private_names(pickle.dumps(model))
    for other in copies:
        if hasattr(other, "metric") and not (other is copies[0] and name in FOREIGN):
            assert other.metric._space is other
        assert_answers(other, X, expected, 1e-13)


@pytest.mark.parametrize("name", ["kmeans", "neighbors_normal", "online", "simplifier_refined"])
def test_an_estimator_stores_no_private_attribute(name):
    for model in (cases.build(name)[0], load(FOLDER / f"{name}.pickle")):
        assert [key for key in model.__getstate__() if key.startswith("_")] == ["_stored_format"]


def test_geomstats_objects_that_hold_ours():
    # geomstats' normals hold a lambda.
    space = cases.general()
    X = gw.MultivariateNormalDistributions(2).random_point(2)
    assert not private_names(cloudpickle.dumps(space)) - private_names(
        cloudpickle.dumps(type(space)(2, equip=False))
    )
    for other in (through_cloudpickle(space), through_cloudpickle(space.metric)._space):
        assert other.metric._space is other
        assert other.metric.dist(*X) == space.metric.dist(*X)

    mean = FrechetMean(gw.MultivariateNormalDistributions(2)).fit(X)
    assert not private_names(pickle.dumps(mean))
    # Later protocols call FrechetMean.__new__ without the space that it requires.
    other = pickle.loads(pickle.dumps(mean, protocol=1))
    assert_array_equal(other.fit(X).estimate_, mean.estimate_)


SCALINGS = {
    "product": lambda space: space.equip_with_metric(4.0 * space.metric),
    "twice": lambda space: [space.equip_with_metric(space.metric * 2.0) for _ in range(2)],
    "class": lambda space: space.equip_with_metric(ScalarProductMetric, scale=4.0),
}


@pytest.mark.parametrize(
    ("name", "scaling"),
    [*(("normal", scaling) for scaling in SCALINGS), ("vmf", "twice"), ("mahalanobis", "product")],
)
def test_a_scaled_metric(name, scaling):
    space, X = cases.build(name)
    expected = 2 * space.metric.dist(*X)
    SCALINGS[scaling](space)
    space.metric.label = "mine"
    assert not private_names(pickle.dumps(space)) | private_names(cloudpickle.dumps(space))
    for copier in COPIERS[name in FOREIGN :]:
        other = copier(space)
        assert other.metric._space is other.metric.underlying_metric._space is other
        assert (other.metric.dist(*X), other.metric.label) == (expected, "mine")
        assert (9.0 * other.metric).dist(*X) == pytest.approx(3 * expected, rel=1e-15)


def test_a_space_without_a_metric_stays_so():
    for copier in COPIERS:
        other = copier(gw.IsotropicNormalDistributions(2, equip=False))
        assert not hasattr(other, "metric")
        assert other.equip_with_metric().metric.dist([0, 0, 1], [0, 0, np.e]) == pytest.approx(2)


def test_attributes_and_subclasses_survive():
    space = cases.annotated()
    for other in [load(FOLDER / "annotated.pickle"), *(copier(space) for copier in COPIERS)]:
        assert (other.mean, other._note) == ("of the user", [1, 2])
        assert type(other.metric) is cases.Labelled
        assert (other.metric.label, other.metric.sigma) == ("mine", 3.0)
    space.intrinsic, model = "replaced", cases.Nearest(space)
    model._note = "kept"
    for other in (copier(model) for copier in COPIERS):
        assert (other._note, other.space.dim, other.space.intrinsic) == ("kept", 5, "replaced")


def test_a_subclass_of_an_abstract_base_keeps_all_its_attributes():
    space = Plane()
    X = space.random_point(2)
    for other in (copier(space) for copier in COPIERS):
        assert other.metric._space is other
        assert other.metric.dist(*X) == space.metric.dist(*X)


def test_arguments_are_stored_as_they_were_at_construction():
    base, cov = SPDMatrices(2), np.array(cases.COV)
    spaces = [
        gw.RiemannianGaussianDistributions(base),
        cases.warped(ProductManifold([base, base])),
        gw.FixedCovarianceNormalDistributions(cov),
    ]
    base.equip_with_metric(SPDLogEuclideanMetric).equip_with_metric(2.0 * base.metric)
    cov *= 2
    for space in spaces:
        X = space.random_point(2)
        assert reloaded(space).metric.dist(*X) == space.metric.dist(*X)


def test_a_part_of_a_metric_does_not_keep_the_original_space():
    base = SPDMatrices(2)
    base.metric.part = SimpleNamespace(_space=base, metric=base.metric)
    space = gw.RiemannianGaussianDistributions(base)
    base.added_later = lambda: None
    X = space.random_point(2)
    assert reloaded(space).metric.dist(*X) == space.metric.dist(*X)


@pytest.mark.parametrize("name", ["gaussian_spd", "gaussian_stack", "student", "mahalanobis"])
def test_a_space_of_geomstats_may_lack_an_attribute_that_is_newer_than_its_pickle(name):
    class Older(pickle.Pickler):
        def reducer_override(self, value):
            if type(value) not in (SPDMatrices, Euclidean):
                return NotImplemented
            state = {key: item for key, item in vars(value).items() if key != "shape"}
            return object.__new__, (type(value),), state

    (space, X), file = cases.build(name), io.BytesIO()
    Older(file).dump(space)
    assert pickle.loads(file.getvalue()).metric.dist(*X) == space.metric.dist(*X)


def test_threads_may_be_the_first_to_use_a_loaded_space():
    space, X = cases.build("student")
    other = reloaded(space)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: other.metric.dist(*X), range(4))) == {space.metric.dist(*X)}
    assert not private_names(pickle.dumps(other))


def test_a_refit_replaces_what_was_derived():
    model, X = cases.build("neighbors_normal")
    assert_array_equal(model.fit(np.tile(X, (2, 1)), list("abab")).predict(X), ["a", "b"])
    normals = gw.MultivariateNormalDistributions(1)
    first, second = normals.random_point(4), normals.random_point(3)
    again = learning.MixtureSimplifier(2, random_state=0).fit(first)
    assert again.fit(second).kl_divergence_ == clone(again).fit(second).kl_divergence_


# Copies


@pytest.mark.parametrize("loaded", [False, True])
def test_copies_share_tables_even_of_lambdas(loaded):
    calls = []

    def log_density(r, sigma):
        calls.append(r)
        return cases.student(r, sigma)

    space = gw.LocationScaleDistributions(Euclidean(1), lambda r, s: log_density(r, s), (0.3, 3))
    if loaded:
        space = through_cloudpickle(space)
    copies = [copy.copy(space), copy.deepcopy(space), clone(learning.KMeans(space)).space]
    calls.clear()
    for other in copies:
        assert other.metric._space is other is not space
        assert other.metric._geometry is other._geometry is space._geometry
        assert other.log_normalizer(1.0) == space.log_normalizer(1.0)
    assert not calls


def test_a_deep_copy_shares_sketches_but_not_attributes():
    model, _ = cases.build("neighbors_normal")
    model.space.notes = []
    other = copy.deepcopy(model)
    assert other._index is model._index
    assert other.space.notes is not model.space.notes
    assert not np.shares_memory(other.points_, model.points_)
