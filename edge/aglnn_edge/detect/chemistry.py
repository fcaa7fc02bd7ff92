"""What follows from several readings of the same water."""

import math

KELVIN = 273.15
NH3_PER_N = 17.031 / 14.007  # by mass


def oxygen_solubility(celsius: float) -> float:
    """The mg/L of oxygen that saturate fresh water at sea level, after Benson and Krause."""
    kelvin = min(max(celsius, 0.0), 40.0) + KELVIN  # the range that it was fitted on
    powers = (
        1.575701e5 / kelvin
        - 6.642308e7 / kelvin**2
        + 1.2438e10 / kelvin**3
        - 8.621949e11 / kelvin**4
    )
    return math.exp(powers - 139.34411)


def unionised_ammonia(total_as_n: float, ph: float, celsius: float) -> float:
    """The toxic part of total ammonia, in mg/L as NH3, after Emerson et al. (1975)."""
    pka = 0.09018 + 2729.92 / (celsius + KELVIN)
    return total_as_n * NH3_PER_N / (1 + 10 ** (pka - ph))
