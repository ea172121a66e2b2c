"""The steps of mining that only a large input would reach, on small inputs with small limits."""

import pickle

import numpy as np
import pandas as pd
import pytest

from cosalign import Model
from cosalign.core.search.neighbours import Neighbours
from cosalign.engine.job import scratch_job
from cosalign.engine.runner import LocalRunner
from cosalign.engine.stage import save_arrays
from cosalign.tasks.mine import blocks, candidates, mining, search
from cosalign.tasks.mine.candidates import EDGE, EdgeFile, choose_one_to_one
from support import parallel


@pytest.mark.parametrize("seed", range(3))
def test_the_choice_in_rounds_equals_one_greedy_pass(seed, monkeypatch):
    monkeypatch.setattr(candidates, "EDGES_A_TASK", 40)
    rng = np.random.default_rng(seed)
    margins = rng.integers(20, 40, (150, 150)) / 16  # with many ties
    edges = np.array([(i, j, margins[i, j]) for i, j in rng.integers(0, 150, (400, 2))], EDGE)
    edges = np.concatenate([edges, edges[:100]])  # both of a pair's sentences may propose it
    expected = []
    for source, target, margin in sorted(edges.tolist(), key=lambda edge: (-edge[2], edge[0], edge[1])):
        if all(source != taken[0] and target != taken[1] for taken in expected):
            expected.append((source, target, margin))
    with scratch_job() as job:
        chosen = choose_one_to_one([EdgeFile.save(job.staging, part) for part in np.array_split(edges, 3)], job)
        assert len(chosen) > 1
        assert sorted(edge for file in chosen for edge in file.load().tolist()) == sorted(expected)


@pytest.mark.parametrize(("found_by_target", "is_decoy"), [((0, 0.9), False), ((1, 0.4), False), ((1, 0.95), True)])
def test_a_mutually_nearest_pair_is_no_decoy_even_if_one_direction_missed_it(found_by_target, is_decoy):
    def neighbourhood(job, nearest, cosine):
        neighbours = Neighbours(np.float32([[cosine, 0.3]]), np.array([[nearest, -1]]))
        file = save_arrays(job.staging, neighbours.mean(), neighbours.scores, neighbours.ids)
        return [search.Neighbourhood(blocks.Block(file, file, count=1), file)]

    with scratch_job() as job:
        sources = neighbourhood(job, 0, 0.9)
        targets = neighbourhood(job, *found_by_target)
        decoys = candidates.best_candidates(sources, targets, "source", 0, job.stage("margins"), decoys=True)
        assert sum(map(len, decoys)) == is_decoy


def test_the_check_of_recall_keeps_the_numbers_of_many_cells():
    centres = np.tile(np.float32([1, 0]), (40_000, 1))
    centres[-1] = -1, 0
    assert mining._many_nearest_cells(centres[-1:], centres, 1).tolist() == [[39_999]]


@pytest.fixture
def sides(monkeypatch):
    monkeypatch.setattr(blocks, "EXACT_PRODUCTS", 0)
    return [[pair[side] for pair in parallel(500, 4) + parallel(4000, 20 + side)] for side in (0, 1)]


def test_the_cores_do_not_change_what_an_approximate_search_finds(model, sides):
    alone, spread = (Model.load(model).mine(*sides, ("fr", "en"), probes=4, threads=threads) for threads in (1, 6))
    pd.testing.assert_frame_equal(alone, spread, atol=1e-5)
    assert len(alone) > 300


def test_a_vector_is_shuffled_in_bytes_and_at_most_once_for_each_probe(model, sides, monkeypatch):
    monkeypatch.setattr(search, "SHARD_SENTENCES", 300)
    sent = []
    returned = []
    group_by = LocalRunner.group_by

    def counting(runner, send, items, steps):
        def counted(item):
            for bucket, value in send(item):
                if isinstance(value, search._Queries):
                    sent.append(value.vectors.nbytes)
                yield bucket, value

        results = group_by(runner, counted, items, steps)
        returned.append(len(pickle.dumps(results)))
        return results

    monkeypatch.setattr(LocalRunner, "group_by", counting)
    monkeypatch.setattr(mining, "_check_recall", lambda *_: None)
    loaded = Model.load(model)
    assert len(loaded.mine(*sides, ("fr", "en"), probes=3)) > 300
    sentences = sum(map(len, sides))
    assert sentences * loaded.dim < sum(sent) <= 3 * sentences * loaded.dim  # of 15 shards a side
    assert max(returned) < sentences  # the driver gets names of files, and not a byte for each sentence


@pytest.mark.parametrize(("size", "pairs"), [(10**5, 2000), (10**6, 2000), (10**6, 500_000), (10**8, 10**6)])
def test_the_check_of_recall_rests_on_many_pairs_and_searches_widely(size, pairs):
    clusters = blocks.cluster_count(size)
    step, probes = mining._plan_check(size, size, pairs, 32, clusters)
    assert pairs / step >= 120 and probes >= 8 * 32
    assert size / step * probes <= 1.05 * max(size * 32 / 2, 4e9 * clusters / size)
