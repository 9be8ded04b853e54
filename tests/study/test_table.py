import io
import json

import numpy as np
import pandas as pd

import jaxsets as js


def test_a_table_survives_a_spreadsheet_with_all_its_digits_and_no_formula(site):
    study = js.Study(site, 2, direction=["maximize", "minimize"])
    assert list(study.table())[:2] == ["value_0", "value_1"] and study.table().empty
    layout, notes = study.ask(), {"=key": "=1+1", "who": " @x", "gain": -3}
    study.tell(layout, js.Outcome([1, -2], [0.5, 0.5], [-1, 2], notes))
    study.tell(layout, js.Outcome(np.nan, info="-crashed"))
    table = pd.read_csv(io.StringIO(study.table().to_csv()), index_col="trial")
    first = table.loc[0]
    assert first[["value_1", "constraint_1", "feasible", "n", "info.gain"]].tolist() == [
        -2,
        2,
        0,
        2,
        -3,
    ]
    assert first[["info.=key", "info.who"]].tolist() == ["'=1+1", "' @x"]
    assert json.loads(first["layout"]) == layout.tolist()
    assert table.loc[1, ["failed", "info"]].tolist() == [True, "'-crashed"]
    assert study.trials[0].info == notes
