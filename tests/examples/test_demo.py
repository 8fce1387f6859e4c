"""The demo's lane."""

import re


def test_the_lane_keeps_its_limit_and_names_the_supplier(script):
    done = script("demo/weeks out")
    left = [float(share) for share in re.findall(r"^ +\d+ .* ([\d.]+)%$", done.out, re.MULTILINE)]
    assert len(left) == 12
    assert 1 < max(left) <= 3
    assert re.search(r"Worse since about batch 7 \S+ \S+ supplier = Supplier C", done.text)
