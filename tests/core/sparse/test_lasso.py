import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosalign import InputError, sparse_code
from cosalign.core.sparse.dictionary import SpamsCoder, learn_atoms
from cosalign.formats.vectors.table import load_table
from support import DATA, needs_data


def objectives(vectors, atoms, codes, penalty):
    dense = codes.toarray().astype(float)
    return ((vectors - dense @ atoms) ** 2).sum(axis=1) / 2 + penalty * dense.sum(axis=1)


@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 120), st.sampled_from([0.001, 0.05, 0.3, 2.0]))
def test_optimality_conditions(seed, width, count, penalty):
    rng = np.random.default_rng(seed)
    atoms = rng.normal(size=(count, width))
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    atoms[rng.integers(0, count, count // 4)] = atoms[0]
    atoms[rng.integers(0, count, count // 20)] = 0
    vectors = rng.normal(size=(20, width)) / np.sqrt(width)
    vectors[0] = 0
    vectors[1] = atoms[0]
    codes = sparse_code(vectors, atoms, penalty)
    dense = codes.toarray()
    slack = (vectors - dense @ atoms) @ atoms.T - penalty
    assert (codes.data > 0).all() and codes.has_sorted_indices and not dense[0].any()
    assert slack.max() < 1e-4 and np.abs(slack[dense > 0]).max(initial=0) < 1e-4


@needs_data
@pytest.mark.parametrize("path", sorted(DATA.glob("vectors/*.gz")), ids=lambda path: path.name)
def test_reaches_the_objective_of_spams_on_real_tables(path):
    vectors = np.array(load_table(str(path)).open().vectors)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    atoms = learn_atoms(vectors, 1024, 0.1, 3, seed=0)
    some = vectors[::40]
    for penalty in (0.1, 0.3, 0.5):
        ours = sparse_code(some, atoms, penalty)
        theirs = SpamsCoder(atoms).code(some, penalty, threads=1)
        excess = objectives(some, atoms, ours, penalty) - objectives(some, atoms, theirs, penalty)
        # On some processors SPAMS stops short of the optimum for a word or two.
        assert excess.max() < 1e-5 and np.mean(excess > -1e-5) > 0.98


def test_bad_arguments():
    assert sparse_code(np.zeros((0, 2)), np.eye(2)).shape == (0, 2)
    for arguments in (([[1, 2]], [[1]]), ([[np.nan]], [[1]]), ([[1]], [[1]], -1)):
        with pytest.raises(InputError):
            sparse_code(*arguments)
