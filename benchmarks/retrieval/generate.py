"""Makes the patients in a set's [recipes] with Synthea, as the fixtures are made. Needs Java 25 and Maven 3.10."""

import gzip
import tomllib
from argparse import ArgumentParser
from pathlib import Path

from fixtures.synthea.generate import Recipe, fetch_synthea, simulate


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.retrieval.generate", description=__doc__)
    parser.add_argument("wordings", type=Path, help="the set's TOML file")
    parser.add_argument("corpus", type=Path, help="the folder to write to, which the evaluation takes as --corpus")
    options = parser.parse_args()
    recipes = tomllib.loads(options.wordings.read_text(encoding="utf-8")).get("recipes")
    if not recipes:
        parser.error(f"{options.wordings} has no [recipes]")
    options.corpus.mkdir(parents=True, exist_ok=True)
    classpath = fetch_synthea()
    for name, recipe in recipes.items():
        print(f"Generating {name}", flush=True)
        (options.corpus / f"{name}.json.gz").write_bytes(gzip.compress(simulate(classpath, Recipe(**recipe)), mtime=0))


if __name__ == "__main__":
    main()
