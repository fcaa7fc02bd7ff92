"""The one table of channels: names, aliases, units and ranges. Files and messages both go by it.

Aliases and units are spelt in lower case, without accents, spaces or punctuation, and with u for µ:
"Sp. Cond" is spcond and "µS/cm" is uscm. `words` finds them in a header.
"""

from __future__ import annotations

import math
from typing import NamedTuple

MAX_CHANNELS = 16


class Channel(NamedTuple):
    name: str
    label: str
    unit: str = ""
    low: float = -math.inf  # a value outside low..high cannot come from a working sensor
    high: float = math.inf
    resolution: float = 0.001  # stands in until the station's own readings show theirs


CHANNELS = {
    channel.name: channel
    for channel in (
        Channel("ph", "pH", "", 0, 14, 0.01),
        Channel("do", "DO", "mg/L", 0, 50, 0.01),
        Channel("tp", "TP", "mg/L", 0, 20, 0.001),
        Channel("tn", "TN", "mg/L", 0, 100, 0.01),
        Channel("codmn", "CODMn", "mg/L", 0, 100, 0.1),
        Channel("turbidity", "turbidity", "NTU", -5, 4000, 0.01),
        Channel("conductivity", "conductivity", "µS/cm", 0, 100_000, 0.1),
        Channel("temperature", "temperature", "°C", -5, 50, 0.01),
        Channel("orp", "ORP", "mV", -1000, 1000, 1),
        Channel("chlorine", "chlorine", "mg/L", 0, 20, 0.01),
        Channel("nitrate", "nitrate", "mg/L", 0, 200, 0.01),
        Channel("ammonia", "ammonia", "mg/L", 0, 200, 0.01),
        Channel("chlorophyll", "chlorophyll", "µg/L", -5, 1000, 0.01),
        Channel("level", "level", "m", -500, 9000, 0.001),
    )
}
SATURATION = "do_saturation"
# Other forms of those quantities. Un-ionised ammonia is never read: the detector works it out.
DERIVED = {
    SATURATION: Channel(SATURATION, "DO saturation", "%", 0, 650, 0.1),
    "unionised_ammonia": Channel("unionised_ammonia", "un-ionised ammonia", "mg/L"),
}
# The numbers by which an instrument says that it has no reading.
SENTINELS = (
    -999999, -99999, -9999.99, -9999.9, -9999, -7999, -6999, -999.99, -999.9, -999, -888.88,
    99999, 999999,
)  # fmt: skip
# These could be true readings of some channels, so they count only outside the channel's range.
SENTINELS_OUT_OF_RANGE = (
    -32768, -127, -99.99, -99.9, -99, -1, 327.6, 999, 999.9, 6999, 7999, 9999, 32767, 65535,
)  # fmt: skip
PAPER_CHANNELS = ("ph", "do", "tp", "tn", "codmn", "turbidity", "conductivity")

# Where a table has several columns for one channel, a name in an earlier group wins.
ALIASES = {
    "ph": ("ph phwert phvalue ph值 酸碱度 w01001",),
    "do": (
        "do odo ldo rdo hdo doconc doobs dissolvedoxygen disolvedoxygen dissoxygen disoxy oxygen"
        " o2 sauerstoff sauerstoffgehalt sauerstoffkonzentration oxygene oxigeno 溶解氧 溶氧"
        " w01009",
    ),
    "tp": (
        "tp totalp totp ptot totalphosphorus totalphosphorous phosphorustotal gesamtphosphor 总磷"
        " w21011",
    ),
    "tn": ("tn totaln totn ntot totalnitrogen nitrogentotal gesamtstickstoff 总氮 w21001",),
    "codmn": (
        "codmn imn permanganate permanganateindex permanganatindex 高锰酸盐指数 高锰酸盐 w01019",
    ),
    "turbidity": (
        "turbidity turb turbid tur trubung truebung turbidite turbidez 浊度 浑浊度 w01003",
    ),
    "conductivity": (
        "spcond spcon spc sc specificconductance specificconductivity speccond ec25 cond25"
        " spezifischeleitfahigkeit condsp",
        "nlfcond",
        "conductivity conductance conduct cond ec leitfahigkeit leitfaehigkeit lf conductivite"
        " conductividad 电导率 w01014",
    ),
    "temperature": (
        "watertemperature watertemp wtemp wtmp tempw tempwater twater wassertemperatur 水温 w01010",
        "temperature temperatures temp tmp wt wtr temperatur temperatura 温度",
    ),
    "orp": ("orp redox redoxpotential redoxspannung oxidationreductionpotential 氧化还原电位",),
    "chlorine": ("freechlorine chlorine cl2 chlor 余氯", "totalchlorine"),
    "nitrate": (
        "nitrate no3n nitratn nitraled nitratenitrogen nitratstickstoff 硝酸盐氮 硝氮 w21007",
        "no3 nitrat",
    ),
    "ammonia": (
        "nh3n nh4n ammonium totalammonia ammonianitrogen ammoniumstickstoff 氨氮 w21003",
        "nh4",
        "ammonia nh3",
    ),
    "chlorophyll": ("chlorophyll chlorophylla chl chla chlfluor 叶绿素 叶绿素α w01016",),
    "level": (
        "level levels waterlevel stage gageheight gaugeheight wasserstand pegel niveau niveaudeau"
        " 水位",
        "depth depths dep waterdepth tiefe 水深",
    ),
}
# Names so short that they count only beside a unit of their channel. Each has its alias group.
SHORT_ALIASES = {"t": ("temperature", 2), "ct": ("conductivity", 0)}
# These name the ion, but many makers mean its nitrogen. Beside a unit of mass they are in doubt.
ION_ALIASES = ("no3", "nitrat", "nh4", "nh3")
# What the codes in a long table stand for, by the name of their column.
# The numbers are the Water Survey of Canada's.
PARAMETER_CODES = {
    "parameterparametre": {"5": "water temperature °C", "46": "level m"},
    "unit": {"C": "°C", "F": "°F"},
}
# NERRS's files state no units. These are the ones that they use.
NERRS_UNITS = {"spcond": "mS/cm", "temp": "°C", "depth": "m", "level": "m", "chlfluor": "µg/L"}
# A file is taken for NERRS's if it has a column from each of these sets.
NERRS_COLUMNS = ({"datetimestamp"}, {"fspcond", "stationcode", "isswmp", "dopct", "domgl"})
# The USGS heads its columns with parameter codes.
USGS_CODES = {
    "temperature °C": "00010",
    "temperature °F": "00011",
    "level ft": "00065 62614 62615 63160",
    "turbidity NTU": "00076 61028 63675 63676",
    "turbidity FNU": "63680 63681 63682 63684",
    "ORP mV": "00090",
    "specific conductance µS/cm": "00094 00095 90095",
    "DO mg/L": "00299 00300",
    "DO %": "00301",
    "pH": "00400 00403",
    "TN mg/L": "00600",
    "TP mg/L": "00665",
    "ammonia mg/L": "00608 00610",
    "nitrate mg/L": "00618 00630 00631 99133 99137",
    "chlorophyll µg/L": "32316 32318 62361",
}


class Unit(NamedTuple):
    """A value in this unit, times `scale`, plus `offset`, is in the channel's own."""

    label: str
    spellings: str
    scale: float = 1.0
    offset: float = 0.0

    @property
    def converts(self) -> bool:
        return (self.scale, self.offset) != (1, 0)


def _per(amount: str, *sizes: str) -> str:
    """A unit in words, in the singular and the plural, as in "milligrams per litre"."""
    return " ".join(f" {amount}per{size} {amount}sper{size}" for size in sizes)


def _concentrations(per_mg_l: float = 1.0) -> tuple[Unit, ...]:
    """The units of mass per volume. `per_mg_l` is what 1 mg/L is in the channel's own unit."""
    mg_l = "mgl mgl1 mgperl ppm gm3 mgnl mgpl mgo2l 毫克升" + _per("milligram", "liter", "litre")
    ug_l = "ugl ugl1 ppb mgm3 ugnl ugpl 微克升" + _per("microgram", "liter", "litre")
    return (
        Unit("mg/L", mg_l, per_mg_l),
        Unit("µg/L", ug_l, per_mg_l / 1000),
        Unit("g/L", "gl kgm3", per_mg_l * 1000),
    )


def _with_molar(grams_per_mole: float) -> tuple[Unit, ...]:
    """The units of mass and of moles per volume, for a channel that is kept in mg/L."""
    molar = (
        Unit("µmol/L", "umoll umoll1 um", grams_per_mole / 1000),
        Unit("mmol/L", "mmoll", grams_per_mole),
    )
    return *_concentrations(), *molar


_CM = "centimeter", "centimetre", "cm"
_NITROGEN = _with_molar(14.007)
UNITS = {
    "ph": (),
    "do": _with_molar(31.998),
    SATURATION: (
        Unit(
            "%",
            "% %sat %saturation pct perc percent sat saturation airsat airsaturation sattigung"
            " sauerstoffsattigung 饱和度",
        ),
        Unit("fraction", "fraction", 100),
    ),
    "tp": _with_molar(30.974),
    "tn": _NITROGEN,
    "codmn": _concentrations(),
    "turbidity": (
        Unit("NTU", "ntu ntru nephelometricturbidityunit nephelometricturbidityunits"),
        Unit("FNU", "fnu ftu fnru formazinnephelometricunit formazinnephelometricunits"),
    ),
    "conductivity": (
        Unit(
            "µS/cm",
            "uscm uscm1 us microscm umhocm umhoscm microsiemens 微西厘米"
            + _per("microsiemen", *_CM),
        ),
        Unit(
            "mS/cm",
            "mscm mscm1 ms mmhocm mmhoscm dsm millisiemens" + _per("millisiemen", *_CM),
            1000,
        ),
        Unit("mS/m", "msm", 10),
        Unit("S/m", "sm", 10_000),
    ),
    "temperature": (
        Unit(
            "°C",
            "c degc degreec degreesc gradc oc cel celsius celcius degcelsius degreescelsius 摄氏度",
        ),
        Unit(
            "°F",
            "f degf degreef degreesf fahrenheit degfahrenheit degreesfahrenheit",
            5 / 9,
            -160 / 9,
        ),
        Unit("K", "k degk kelvin", 1, -273.15),
    ),
    "orp": (Unit("mV", "mv millivolt millivolts"), Unit("V", "v volt volts", 1000)),
    "chlorine": _concentrations(),
    "nitrate": (*_NITROGEN, Unit("mg/L as NO3", "mglasno3 mgno3l mglno3", 14.007 / 62.004)),
    "ammonia": (*_NITROGEN, Unit("mg/L as NH4", "mglasnh4 mgnh4l mglnh4", 14.007 / 18.039)),
    "chlorophyll": _concentrations(1000),
    "level": (
        Unit("m", "m meter meters metre metres 米"),
        Unit("cm", "cm centimeter centimeters centimetre centimetres", 0.01),
        Unit("mm", "mm millimeter millimeters millimetre millimetres", 0.001),
        Unit("ft", "ft feet foot", 0.3048),
        Unit("inches", "inch inches", 0.0254),
    ),
}
# A column in one of these units holds none of the channels, whatever its name.
OTHER_UNITS = (
    Unit("RFU", "rfu"),
    Unit("a unit of pressure", "psi torr mmhg bar dbar mbar hpa kpa"),
    Unit("a unit of salinity", "psu ppt"),
    Unit("mA", "ma"),
    Unit("raw counts", "counts adc"),
)

# Before a channel's name these may be a maker, a model or a site, as in Meter_Depth or MS5_Cond.
UNITS_THAT_MAY_BE_NAMES = (
    "meter", "kelvin", "c", "f", "k", "m", "cm", "mm", "ft", "ms", "us", "sm", "um", "gl", "ma",
)  # fmt: skip
# These are units only of a channel that has them: in Temp_C, but not in EC_K1 or "pH meter".
UNITS_THAT_MAY_BE_WORDS = ("c", "f", "k", "m", "meter")
# Units that tell the channel where a name does not.
TELLING_UNITS = {
    "uscm": "conductivity",
    "mscm": "conductivity",
    "ntu": "turbidity",
    "fnu": "turbidity",
    "nephelometricturbidityunit": "turbidity",
    "nephelometricturbidityunits": "turbidity",
    "sauerstoffsattigung": SATURATION,
}
