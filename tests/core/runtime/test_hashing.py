import numpy as np
import pytest

from cosalign.core.runtime.hashing import MISSING, HashMap, SortedKeys


def keys_of(count, seed):
    return np.random.default_rng(seed).integers(0, 2**64, count, np.uint64)


def test_a_hash_map_keeps_all_as_it_grows():
    keys = keys_of(30_000, 0)
    table = HashMap()
    for some in np.array_split(np.arange(20_000, dtype=np.int32), 37):
        table.put(keys[some], some)
    values, missing = table.get(keys)
    assert values.tolist() == [*range(20_000), *[MISSING] * 10_000]
    assert missing == 10_000


@pytest.mark.parametrize("count", [0, 1, 2, 3, 5000])
@pytest.mark.parametrize("shift", [0, 40])
def test_sorted_keys_agree_with_a_dict_even_when_crowded(count, shift):
    edges = np.uint64([0, 2**64 - 1])
    keys = np.unique(np.append(edges, keys_of(count, 1) >> np.uint64(shift))[:count])
    asked = np.concatenate([keys[::-1], keys + np.uint64(1), edges, keys_of(100, 2)])
    positions = {key: position for position, key in enumerate(keys.tolist())}
    assert SortedKeys(keys).find(asked).tolist() == [positions.get(key, MISSING) for key in asked.tolist()]
