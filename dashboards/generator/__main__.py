from pathlib import Path

from dashboards.generator import generate

for name, text in generate().items():
    (Path(__file__).parents[1] / name).write_text(text, encoding="utf-8")
