"""The wheel, installed outside the checkout."""

from installing import tried


def test_the_wheel_installs_only_hierarq_and_works(tmp_path):
    assert tried(tmp_path, "wheel", borrow=True) == {"hierarq"}
