"""`moportfolio schema`."""

import json


def schema() -> None:
    """Print the JSON Schema of an instance, for editors and validators."""
    from moportfolio.portfolio.schema.document import build_json_schema

    print(json.dumps(build_json_schema(), indent=2), flush=True)
