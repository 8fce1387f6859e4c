"""An installed greenlane, with no extras, does the main job outside the checkout."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.download
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_bare_install_runs_the_main_job(source, tmp_path):
    def run(*line):
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "venv", "bare")
    python, greenlane = (str(tmp_path / "bare" / "bin" / name) for name in ("python", "greenlane"))
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(python, "-m", "pip", "wheel", "--no-deps", str(ROOT))
        target = str(next(tmp_path.glob("*.whl")))
    run(python, "-m", "pip", "install", "--no-compile", target)
    shutil.copytree(ROOT / "examples" / "demo", tmp_path, dirs_exist_ok=True)
    assert "over-confident" in run(greenlane, "audit", "checked.csv", "--html", "report.html")
    assert "95% confidence" in run(
        greenlane, "fit", "checked.csv", "--max-error=2%", "-o", "p.json"
    )
    assert "500 rows" in run(greenlane, "apply", "p.json", "new.csv", "-o", "routed.xlsx")
    assert "500 rows" in run(greenlane, "read", "routed.xlsx", "-o", "routed.parquet")
    assert "<svg" in (tmp_path / "report.html").read_text()
    shutil.copytree(ROOT / "examples" / "demo", tmp_path / "examples" / "demo")
    readme = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.S | re.M)
    assert "decision='review'" in run(python, "-c", "".join(readme))
    for name in ("py.typed", "__init__.pyi"):
        assert list(tmp_path.glob(f"bare/lib/*/site-packages/greenlane/{name}"))
    assert not {"pandas", "pyarrow", "scikit-learn"} & set(run(python, "-m", "pip", "list").split())
