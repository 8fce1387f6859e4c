"""An office's whole loop on the command line: from no labels, to a policy, to an alarm."""

import numpy as np
import polars as pl

import greenlane


def invoices(scored, seed, *, broken=None):
    """Return a period's rows. The `broken` supplier has a new template, and scores as before."""
    rows = scored(6000, seed=seed, mean=4.0).drop("risk").with_row_index("line", 6000 * seed)
    rows = rows.with_columns(supplier=np.array(["Acme", "Birch", "Cole"])[np.arange(6000) % 3])
    misread = pl.col("supplier").eq_missing(broken) & (pl.col("line") % 5 < 3)
    return rows.with_columns(correct=pl.col("correct") & ~misread).rename({"score": "sureness"})


def check(rows, truth):
    answers = truth.select(
        "line", correct=pl.when("correct").then(pl.lit("yes")).otherwise(pl.lit("no"))
    )
    return rows.drop("correct", strict=False).join(answers, on="line", maintain_order="left")


def spot_check(command, truth, name):
    truth.drop("correct").write_csv("new.csv")
    assert command("apply policy.json new.csv --spot-check 5% --id line -o routed.csv").status == 0
    check(pl.read_csv("routed.csv").filter("spot_check"), truth).write_csv(name)


def test_from_no_labels_to_an_alarm(command, scored):
    assert "59 " in command("plan --max-error 5%").text
    truth = invoices(scored, 0)
    truth.drop("correct").write_csv("pool.csv")

    first = command(
        "sample pool.csv --score sureness --size 300 --total 900 --max-error 5% -o round1.xlsx"
    )
    assert "300 checks, and the plan was 900" in first.text
    check(greenlane.read("round1.xlsx"), truth).write_excel("round1.xlsx")
    second = command(first.out.splitlines()[-1].removeprefix("  greenlane"))
    assert "600 checks, and the plan was 900" in second.text
    check(greenlane.read("round2.xlsx"), truth).write_excel("round2.xlsx")

    fit = command("fit round1.xlsx round2.xlsx --max-error 5% --check -o policy.json")
    assert (fit.status, "covers the sampled pool only" in fit.text) == (0, True)
    assert command("apply policy.json pool.csv -o routed.csv").status == 0
    passed = truth.filter(pl.read_csv("routed.csv")["decision"] == "accept")
    assert passed["correct"].mean() >= 0.95
    assert passed.height > 3000

    invoices(scored, 1).write_csv("later.csv")
    assert "with --covers future" in command("apply policy.json later.csv -o routed.csv").err
    again = command("fit round1.xlsx round2.xlsx --max-error 5% --covers future -o policy.json")
    assert "pool only" not in again.text

    spot_check(command, invoices(scored, 1), "week1.csv")
    assert command("monitor policy.json week1.csv --by supplier").status == 0
    assert greenlane.monitor("policy.json", "week1.csv", by="supplier").status == "ok"

    spot_check(command, invoices(scored, 2, broken="Birch"), "week2.csv")
    alarm = command("monitor policy.json week1.csv week2.csv --by supplier -o held.json")
    assert (alarm.status, "Birch" in alarm.text) == (3, True)
    assert command("apply held.json new.csv -o routed.csv").status == 0
    passed = pl.read_csv("routed.csv").filter(decision="accept")
    assert set(passed["supplier"]) == {"Acme", "Cole"}
