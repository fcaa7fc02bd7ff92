"""The one table of channels: names, aliases, units and physical ranges. Files and messages both go by it.

Aliases, units and other words are spelt in lower case, without accents, spaces or punctuation, and with u for µ:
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
# The numbers by which an instrument says that it has no reading. Those of the second list could be true readings of
# some channels, so they count only outside the channel's range.
SENTINELS = (
    -999999,
    -99999,
    -9999.99,
    -9999.9,
    -9999,
    -7999,
    -6999,
    -999.99,
    -999.9,
    -999,
    -888.88,
    99999,
    999999,
)
SENTINELS_OUT_OF_RANGE = (
    -32768,
    -127,
    -99.99,
    -99.9,
    -99,
    -1,
    327.6,
    999,
    999.9,
    6999,
    7999,
    9999,
    32767,
    65535,
)
PAPER_CHANNELS = ("ph", "do", "tp", "tn", "codmn", "turbidity", "conductivity")

# Where a table has several columns for one channel, a name in an earlier group wins.
ALIASES = {
    "ph": ("ph phwert phvalue ph值 酸碱度 w01001",),
    "do": (
        "do odo ldo rdo hdo doconc doobs dissolvedoxygen disolvedoxygen dissoxygen disoxy oxygen o2 sauerstoff"
        " sauerstoffgehalt sauerstoffkonzentration oxygene oxigeno 溶解氧 溶氧 w01009",
    ),
    "tp": (
        "tp totalp totp ptot totalphosphorus totalphosphorous phosphorustotal gesamtphosphor 总磷 w21011",
    ),
    "tn": ("tn totaln totn ntot totalnitrogen nitrogentotal gesamtstickstoff 总氮 w21001",),
    "codmn": (
        "codmn imn permanganate permanganateindex permanganatindex 高锰酸盐指数 高锰酸盐 w01019",
    ),
    "turbidity": (
        "turbidity turb turbid tur trubung truebung turbidite turbidez 浊度 浑浊度 w01003",
    ),
    "conductivity": (
        "spcond spcon spc sc specificconductance specificconductivity speccond ec25 cond25 spezifischeleitfahigkeit"
        " condsp",
        "nlfcond",
        "conductivity conductance conduct cond ec leitfahigkeit leitfaehigkeit lf conductivite conductividad 电导率"
        " w01014",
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
        "level levels waterlevel stage gageheight gaugeheight wasserstand pegel niveau niveaudeau 水位",
        "depth depths dep waterdepth tiefe 水深",
    ),
}
# Names too short to tell alone, which count only beside a unit of their channel. Each has its alias group.
SHORT_ALIASES = {"t": ("temperature", 2), "ct": ("conductivity", 0)}
# These name the ion, but many makers use them for its nitrogen. Beside a unit of mass they are in doubt.
ION_ALIASES = ("no3", "nitrat", "nh4", "nh3")
# What the cells of a long table stand for, by the name of their column. The numbers are the Water Survey of Canada's.
PARAMETER_CODES = {
    "parameterparametre": {"5": "water temperature °C", "46": "level m"},
    "unit": {"C": "°C", "F": "°F"},
}
# The units of a portal that states none, and the columns by which its files are known. This is NERRS.
UNSTATED_UNITS = {"spcond": "mS/cm", "temp": "°C", "depth": "m", "level": "m", "chlfluor": "µg/L"}
UNSTATED_UNITS_SIGNS = (
    {"datetimestamp"},
    {"fspcond", "stationcode", "isswmp", "dopct", "domgl"},
)  # one of each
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
    return (
        Unit(
            "mg/L",
            "mgl mgl1 mgperl ppm gm3 mgnl mgpl mgo2l 毫克升" + _per("milligram", "liter", "litre"),
            per_mg_l,
        ),
        Unit(
            "µg/L",
            "ugl ugl1 ppb mgm3 ugnl ugpl 微克升" + _per("microgram", "liter", "litre"),
            per_mg_l / 1000,
        ),
        Unit("g/L", "gl kgm3", per_mg_l * 1000),
    )


def _with_molar(grams_per_mole: float) -> tuple[Unit, ...]:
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
            "% %sat %saturation pct perc percent sat saturation airsat airsaturation sattigung sauerstoffsattigung"
            " 饱和度",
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

# In front of a channel's name these may be a maker, a model or a site, as in Meter_Depth or MS5_Cond.
UNITS_THAT_MAY_BE_NAMES = (
    "meter",
    "kelvin",
    "c",
    "f",
    "k",
    "m",
    "cm",
    "mm",
    "ft",
    "ms",
    "us",
    "sm",
    "um",
    "gl",
    "ma",
)
# These are a unit only of a channel that has it: Temp_C and Depth_meter, but not pH600C, EC_K1 or "pH meter".
UNITS_THAT_MAY_BE_WORDS = ("c", "f", "k", "m", "meter")
# Units that tell the channel where a name does not.
TELLING_UNITS = {
    **dict.fromkeys(("uscm", "mscm"), "conductivity"),
    **dict.fromkeys(
        ("ntu", "fnu", "nephelometricturbidityunit", "nephelometricturbidityunits"), "turbidity"
    ),
    "sauerstoffsattigung": SATURATION,
}

# Patterns that are replaced in a name before it is cut into words. The µ is already u, and the ° is "deg".
RESPELLINGS = {
    r"(?:[^\x00-\x7f]S?|\bS)/(?i:cm)": " uS/cm",  # only µ gets lost or garbled
    r"(?:^|[(\[])in\.?(?:$|[)\]])": " inch ",
    r"(?i)(?:\bas[ _](NO3|NH4)|(NO3|NH4)eq)(.*(?:mg/l|ppm))": r"\1\2 mg/L as \1\2",
    r"(?<=[A-Z\d])eq(?![a-z])|<[^<>]*>": " ",  # a spectrometer's "equivalent", and markup
    r"\([^()]*S/N[^()]*\)|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b": " ",  # serial numbers and ids
    r"(?i)(?<=[\W_])(?:s/?n|serial)[\W_]*(?=\w*\d{3})": " ",  # the word before a serial number
    r"(?:(?<=[\W_])[A-Z]{1,2}|(?<=\d)[A-Za-z]{1,2})(?=\d{5})": "",  # its letters, which are no unit in 21F100001
    r"(?:(?:@|\bat|\b)\s*2[05]\s*deg(?:rees)?|(?:@|\bat) ?2[05])\s*C(?:elsius)?\b": " ",  # a reference temperature
    r"(?<=[(\[])[A-Za-z/:= ]*-?[\d.,]+ ?(?:-|to|\.\.+) ?-?[\d.,]+": " ",  # a range, as in (Limit: 0-150)
    r"(?<=\d)[AP](?![A-Za-z])": " ",  # the end of an id, which would make "01A temp" an ATemp
    r"(?<![A-Za-z\d])\d+[ -]?min(?:utes?)?\b": " ",  # an interval, which is no minimum
}
# The other words that a name may hold, by what they say of its column.
WORDS = {
    "plain": "avg average mean med median smp value val wert conc concen concentration reading sensor probe sonde"
    " water wasser dissolved electrical elektrische in as at n a of units unit stdunits su 无量纲",
    # How it was measured. These leave the quantity as it is, but make the name more than a channel's.
    "label": "measured measurement clean corrected corr adjusted adj calibrated final current last latest live now pv"
    " filtered filt unfiltered field standard stdunit total free optical electrode ise fluor fluorescence result data"
    " inst instant instantaneous i subdaily hourly daily continuous fullrange highrange d w wq exo ysi hobo atlas"
    " insitu meter analyser analyzer residual elevation plus nitrite p eq none dissous disuelto electrique electrica"
    " eau de del l agua gelost bei uber nn messwert mittelwert 值 浓度 均值 平均值 实测值 监测值 实时值 测量值 含量"
    " 数值 数据 gehalt acqua da liquid tc atc rtd ntc thermistor ds ctd opt suna obs bs ss backscatter sidescatter"
    " nephelometric iso vivo height asnitrogen totalscale local",
    # Where. These tell one probe from another. A probe with a position is one of several.
    "place": "river creek stream lake pond pool tank weir well sea site basin reservoir canal sump aquarium groundwater"
    " cage pen raceway ext external primary main intake outfall",
    "position": "inlet outlet influent effluent out upstream downstream surface top mid middle bottom bed deep shallow"
    " north south east west left right inflow outflow inf effl zulauf ablauf 进水 出水 b secondary backup spare",
    "better": "specific spec compensated comp",
    "worse": "actual act raw uncompensated lowrange",
    # 00001 and 00002 are the USGS's codes for the first two.
    "extreme": "max maximum min minimum mx mn high hi highest low lo lowest upper lower peak 00001 00002"
    " 最大 最小 最高 最低 上限 下限",
    "flag": "flag flags qc qa qf qual qualifier qualifiers quality qartod cd code status state ok"
    " valid fault prufstatus 标识 标记",
    "spread": "sd std stdev stddev deviation variance var stderr error err uncertainty",
    "housekeeping": "battery batt bat battv batv vbat vbatt ibatt ebatt bv voltage vcc pwr power supply record rec"
    " recno rssi snr signal lqi id idx uid serial sn seq sequence uptime counter fcnt heap firmware version wiper"
    " lat latitude lon lng longitude unnamed batterie 电池 电压 序号 经度 纬度",
    # The air, the logger's own box, and chips that measure those.
    "elsewhere": "air airtemp atemp ambient amb panel ptemp internal int logger board pcb cpu mcu chip box cabinet"
    " enclosure case room soil baro barometric dew bme bmp dht sht aht htu hdc scd am2301 si7021 luft 空气 室内"
    " outdoor indoor dewpoint windchill modem motor fridge sediment equipment datalogger onboard rtc ds3231",
    # Boards that carry probes, and have a thermometer of their own.
    "board": "esp mayfly",
    "another quantity": "pressure pres demand dioxide slope offset gain coefficient coef constant reference ref cal"
    " calibration setpoint threshold limit alarm alarms target delta diff rate change phase count samples"
    " limits set desired sollwert grenzwert warning warn alert dose dosing drift zero span range hysteresis deadband"
    " tolerance correction compensation factor ratio index load flux sum deficit solubility trend anomaly forecast"
    " predicted expected buffer reagent heater lamp snow secchi fuel unionized unionised asno3 asnh4 asnh3 设定 量程"
    " nominal optimal ideal yesterday previous",
    "time": "timestamp datetime datetimestamp date time ts dt epoch unix datum zeit uhrzeit zeitpunkt zeitstempel"
    " fecha hora heure unixtime unixtimestamp epochtime sampletime measurementtime datatime localtime createdat"
    " measuredat recordedat observedat receivedat loggedat sampledat lastchanged"
    " lastupdated 时间 日期",
}
# A column's medium, where a file states it, is the water if it has one of these words.
WATER_WORDS = {
    "water",
    "liquid",
    "aqueous",
    "groundwater",
    "seawater",
    "freshwater",
    "wastewater",
    "wasser",
    "eau",
    "agua",
}
# The kinds of word that rule a name out, with the reason.
RULED_OUT = {
    "flag": "a flag",
    "spread": "a standard deviation or error",
    "housekeeping": "housekeeping",
    "time": "a time",
    "elsewhere": "not measured in the water",
    "another quantity": "not a known channel",
    "extreme": "a limit, maximum or minimum",
}
# Whole names of the columns and fields that say something about a reading. The first name that is present wins.
ROLES = {
    "station": "station stationname stationid stationcode sitename site siteid siteno sitecode 断面名称 断面 站点名称"
    " 站点 站名 测站 messstelle messstellenname locationname location monitoringlocationid"
    " monitoringlocationidentifier sectionname section toa5 devicename deviceid device",
    "label": "label",
    "maintenance": "maintenance",
    "status": "status state mode stationstatus sitestatus 站点情况 站点状态 运行状态 状态",
    "zone": "tzcd tz timezone timezonecode activitystarttimetimezonecode utcoffset gmtoffset tzoffset"
    " timeoffset utcoffsethours valuedatetimeutcoffset offsethours zeitzone 时区",
    "parameter": "parameter parametername parametercode param variable variablename variablecode characteristicname"
    " analyte determinand observedproperty parametertype sensortype field measurement measure metric channel quantity"
    " messgroße 参数 指标 监测项目 监测因子 因子 项目 entityid series tagname tag name sensor type",
    "statistic": "statistic statisticid statisticcode statcd stat aggregation",
    "value": "value datavalue result resultvalue resultmeasurevalue measurementvalue reading val wert messwert"
    " 数值 监测值 值",
    "unit": "unit units unitname unitofmeasure unitofmeasurement uom resultmeasuremeasureunitcode valueunit valueunits"
    " tsunitsymbol einheit 单位 resultunit resultunits unitsname variableunit variableunits variableunitsname"
    " unitabbreviation variableunitsabbreviation",
    "medium": "medium samplemedium sampledmedium",
    "housekeeping": "no nr n row index count number year month day hour minute second seconds interval",
}
