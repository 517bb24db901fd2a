import numpy as np
import psutil
import pytest

from glamor.data.frame_store import FrameStore


@pytest.mark.parametrize("seed", range(12))
def test_it_returns_what_a_list_of_frames_would(seed):
    rng = np.random.default_rng(seed)
    shape = [(5,), (7, 300), (40, 33, 3)][seed % 3]
    dtype, capacity = ["uint8", "float32"][seed % 2], int(rng.integers(20, 60))
    store, episodes = FrameStore(shape, dtype, capacity, longest=20), []
    for _ in range(80):
        frames = rng.integers(1, 256, (rng.integers(1, 21), *shape)).astype(dtype)
        share = rng.choice([0, 0.8, 1])
        for step in range(1, len(frames)):
            same = rng.random(shape[0]) < share
            frames[step, same] = frames[step - 1, same]
        dropped = 0
        while sum(map(len, episodes)) + len(frames) > capacity:
            dropped += len(episodes.pop(0))
        store.drop_oldest(dropped)
        store.append(frames)
        episodes.append(frames)
        assert np.array_equal(store.take(np.arange(len(store))), np.concatenate(episodes))


def test_zeros_keep_their_sign():
    store, frames = FrameStore((1,), "float32", 4, 4), np.float32([[0.0], [-0.0], [np.nan]])
    store.append(frames)
    assert store.take(np.arange(3)).tobytes() == frames.tobytes()


def test_memory_follows_the_rows_that_change_however_often_the_ring_wraps():
    episode = np.zeros((50, 100, 1000), np.uint8)
    episode[:, :8] = np.arange(50)[:, None, None]  # a tenth of all rows are new
    before = psutil.Process().memory_info().rss
    store = FrameStore(episode.shape[1:], "uint8", capacity=2000, longest=50)
    for _ in range(500):
        store.drop_oldest(50 if len(store) == 2000 else 0)
        store.append(episode)
    assert psutil.Process().memory_info().rss - before < 0.25 * 2000 * episode[0].nbytes
