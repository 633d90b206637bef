"""A colour for each vehicle."""

import colorsys

# Okabe and Ito's palette, which colour-blind readers can tell apart, without its yellow.
_PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_GOLDEN_RATIO = 0.618034


def get_vehicle_color(number: int) -> str:
    """Return the colour of vehicle `number`, counted from 1, as #RRGGBB."""
    if number <= len(_PALETTE):
        return _PALETTE[number - 1]
    channels = colorsys.hsv_to_rgb(
        (number * _GOLDEN_RATIO + 0.45) % 1, 0.8, 0.45 + 0.15 * (number % 3)
    )
    return "#" + "".join(f"{round(255 * channel):02X}" for channel in channels)
