import gzip

import pytest

from driftline.errors import DriftlineError
from driftline.formats.outcomes import read_outcomes

TABLE = "run_id,success\n007,true\nZoé,false\n"
LINES = '{"run_id": "007", "success": true, "note": 1}\n{"run_id": "Zoé", "success": false}\n'

SAVED = {
    "commas": TABLE.encode(),
    "semicolons, a BOM and CRLF": "\ufeffRun ID;Success\r\n007;TRUE\r\nZoé;FALSE\r\n".encode(),
    "a title above": 'Review, week 3;;\n;;\nnote;success;run_id\n"a;\nb";yes;007\n;no;Zoé\n;;\n'.encode(),
    "Excel's hint": "sep=;\nrun_id;success\n007;1\nZoé;0".encode(),
    "tabs in UTF-16": "run_id\tsuccess\r\n007\tpass\r\nZoé\tfail\r\n".encode("utf-16"),
    "Windows-1252": TABLE.encode("cp1252"),
    "old Mac lines": TABLE.replace("\n", "\r").encode(),
    "spaces and quotes": '"run_id", "passed"\n"007", Yes \n Zoé , No\n'.encode(),
    "no heading": "007;yes\nZoé;no\n".encode(),
    "blank outcomes": f"{TABLE}later,\nshort\n".encode(),
    "joined, with a correction": f"run_id,success\n007,false\n\ufeff{TABLE}".encode(),
    "gzip": gzip.compress(TABLE.encode()),
    "JSON Lines": LINES.encode(),
    "JSON with text and null": b'{"run_id": "x", "success": null}' + LINES.replace("true", '"pass"').encode(),
    "an array": f"[\n{LINES.replace(chr(10), ',', 1)}]".encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(how, tmp_path):
    (tmp_path / "o").write_bytes(SAVED[how])
    assert read_outcomes(str(tmp_path / "o")) == {"007": True, "Zoé": False}


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"run_id,success\na,true\nb,maybe\n", "line 3: success is true or false.*not 'maybe'"),
        (b"run_id,success\n,true\n", "line 2: the run id is missing"),
        (b"name,score,day\na,0.4,1\n", "no row names the columns"),
        (b"run_id,success\n", "no outcome in it"),
        (
            b'{"run_id": "a", "success": true}\n{"run_id": "b"}',
            "line 2: an outcome has `run_id` and `success`",
        ),
        (b'{"run_id": "a", "success": true}\n\n{"run_id": "b", "suc', "line 3: this is not JSON"),
        (b"PK\x03\x04 a workbook", "a spreadsheet"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_place(content, problem, tmp_path):
    (tmp_path / "o").write_bytes(content)
    with pytest.raises(DriftlineError, match=f"/o: .*{problem}"):
        read_outcomes(str(tmp_path / "o"))
