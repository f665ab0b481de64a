import json
import runpy
import shutil

import numpy as np
import pytest

import evojax_elm as ex
from evojax_elm.cli.main import export_run
from tests.support import browser
from tests.support.stored_runs import FOLDER


@pytest.fixture
def stored(tmp_path):
    return lambda family: shutil.copytree(FOLDER / family, tmp_path / family)


def test_export_writes_every_format_of_a_run(stored):
    export_run(str(out := stored("es")), inputs="cos, sin, spin")
    assert {path.name for path in (out / "export").iterdir()} == {
        name for name, _ in ex.export.FORMATS.values()
    }
    names, x = runpy.run_path(str(out / "export" / "policy_numpy.py")), np.linspace(-1, 2, 3)
    assert names["INPUTS"] == ["cos", "sin", "spin"]
    torque = 2 * ex.load(out).best.phenotype(x)[0]
    assert names["act"](x) == pytest.approx(float(torque), abs=1e-5)


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("cma", {}, "none of them"),
        ("neat", {"formats": ["onxx"]}, "did you mean 'onnx'"),
        ("neat", {"outputs": "a"}, "2 outputs"),
    ],
)
def test_export_says_why_it_cannot(stored, family, options, message):
    with pytest.raises(ex.ConfigurationError, match=message):
        export_run(str(stored(family)), **options)


def test_reports_show_each_family_load_nothing_and_keep_names_as_text(stored, key):
    hostile = "</pre></dd><img src=x onerror='document.title=1'><script>document.title=2</script>"
    record = json.loads((out := stored("elm") / "run.json").read_text())
    record["algorithm"]["fields"]["instruction"] = record["versions"][hostile] = hostile
    out.write_text(json.dumps(record))
    pictures = {
        ex.report(stored("neat")): ["Curves", "The best network", "An episode of the best"],
        ex.report(stored("diffusion")): ["Curves"],
        ex.report(out.parent): ["Curves", "The archive"],
    }
    with browser.tab() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        for path, titles in pictures.items():
            page.goto(f"file://{path}")
            shown = page.eval_on_selector_all("img", "all => all.map(x => x.naturalWidth && x.alt)")
            assert set(titles) <= set(shown) and all(shown)
            assert "population_size" in page.inner_text("body")
        assert page.title() == "ELM on Function" and page.inner_text("body").count(hostile) == 3
        assert "def build" in page.inner_text("pre")
    assert [url for url in requests if not url.startswith("data:")] == [
        f"file://{x}" for x in pictures
    ]
