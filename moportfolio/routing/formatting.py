"""Distances and times as summaries, run sheets and messages show them."""

SECONDS_PER_HOUR, SECONDS_PER_DAY = 3_600, 86_400


def format_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1e5 else f"{value:,.6g}"


def format_distance(distance: float, is_metres: bool) -> str:
    if not is_metres:
        return format_number(distance)
    return f"{distance:,.0f} m" if distance < 10_000 else f"{distance / 1000:,.1f} km"


def format_time(time: float, is_clock: bool, has_seconds: bool = False) -> str:
    """Return `time` as HH:MM, or as a number. Seconds show if they are not 0 or `has_seconds`.

    Hours continue past 24, so that the times of a night shift sort in order.
    """
    if not is_clock:
        return format_number(time)
    minutes, seconds = divmod(round(time), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}" + (
        f":{seconds:02}" if seconds or has_seconds else ""
    )
