import gzip
import json

from driftline.lab.run import scripted_turns
from driftline.lab.script import load_script


def test_every_script_reproduces_its_export_byte_for_byte(corpus):
    exports = sorted((corpus / "lab").glob("*.jsonl.gz"))
    assert exports
    for export in exports:
        name, condition = export.name.removesuffix(".jsonl.gz").rsplit(".", 1)
        recorded = [json.loads(line) for line in gzip.decompress(export.read_bytes()).splitlines()]
        ours = scripted_turns(load_script(name), condition)
        assert [(t["agent"], t["agent_count"], t["input"], t["output"], t["injected"]) for t in ours] == [
            (r["agent_slot"], r["agent_count"], r["input_bytes"], r["output_bytes"], r["injected_bytes_next"])
            for r in recorded
        ], export.name
