"""Example instances, installed as `moportfolio.data`."""

from pathlib import Path

EXAMPLE = Path(__file__).with_name("manufacturer.json")
EXAMPLES = {
    "portfolio": EXAMPLE,
    "roads": EXAMPLE.with_name("town.graphml"),
    "stops": EXAMPLE.with_name("town-stops.csv"),
    "deliveries": EXAMPLE.with_name("town-deliveries.csv"),
    "graph": EXAMPLE.with_name("network.csv"),
    "cities": EXAMPLE.with_name("cities.csv"),
}
