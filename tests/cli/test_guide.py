"""docs/blending.md, run as a reader would."""

import re
from pathlib import Path

import pandas as pd
from numpy.testing import assert_allclose

import fastfp

GUIDE = Path(__file__).parents[2] / "docs" / "blending.md"


def without_figures(report):
    return re.sub(r"-?\d\.\d+(e[+-]\d+)?", "#", report)


def test_the_guide(shell):
    names, printed = {}, ""
    for language, code in re.findall(r"```(\w+)\n(.*?)```", GUIDE.read_text("utf-8"), re.S):
        if language == "python":
            exec(code, names)
            shell.capsys.readouterr()
        elif language == "sh":
            for line in code.splitlines():
                shell.run(line.removeprefix("fastfp "))
                printed += shell.out
        elif language == "text":
            assert without_figures(code) == without_figures(printed)
        else:
            Path("example.json").write_text(code)
            assert fastfp.Blend.load("example.json").weights == {"forest": 0.75, "svm": 0.25}
    assert_allclose(pd.read_csv("submission.csv")["label"], names["probability"])
    assert_allclose(names["result"].weights, [1 / 3] * 3 + [0] * 17, atol=1e-12)
