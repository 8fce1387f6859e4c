from greenlane.stats.scales import from_percent


def test_a_percent_gives_the_float_of_its_decimal():
    assert all(from_percent(k / 100) == float(f"{k}e-4") for k in range(10_001))
