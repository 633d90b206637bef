"""`moportfolio schema`."""

import json

lazy from moportfolio.portfolio.schema.document import build_json_schema


def schema() -> None:
    """Print the JSON Schema of an instance, for editors and validators."""

    print(json.dumps(build_json_schema(), indent=2), flush=True)
