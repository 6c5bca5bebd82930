from tests.soak.soak import soak


def test_a_signal_at_any_moment_leaves_a_complete_dump(tmp_path):
    assert list(soak(100, 1, tmp_path)) == []
