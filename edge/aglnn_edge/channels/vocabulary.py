"""The words that a name may hold besides a channel and a unit. They are spelt as in `tables`."""

# Patterns that are replaced in a name before it is cut into words. µ is already u, and ° is "deg".
RESPELLINGS = {
    # µS/cm, with its µ lost or garbled
    r"(?:[^\x00-\x7f]S?|\bS)/(?i:cm)": " uS/cm",
    # "in" as a unit
    r"(?:^|[(\[])in\.?(?:$|[)\]])": " inch ",
    # "as NO3" before mg/L, which belongs to the unit
    r"(?i)(?:\bas[ _](NO3|NH4)|(NO3|NH4)eq)(.*(?:mg/l|ppm))": r"\1\2 mg/L as \1\2",
    # a spectrometer's "equivalent", and markup
    r"(?<=[A-Z\d])eq(?![a-z])|<[^<>]*>": " ",
    # serial numbers in brackets, and UUIDs
    r"\([^()]*S/N[^()]*\)|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b": " ",
    # the word before a serial number
    r"(?i)(?<=[\W_])(?:s/?n|serial)[\W_]*(?=\w*\d{3})": " ",
    # the letters of a serial number: the F of 21F100001 is no unit
    r"(?:(?<=[\W_])[A-Z]{1,2}|(?<=\d)[A-Za-z]{1,2})(?=\d{5})": "",
    # a reference temperature, as in "at 25 °C"
    r"(?:(?:@|\bat|\b)\s*2[05]\s*deg(?:rees)?|(?:@|\bat) ?2[05])\s*C(?:elsius)?\b": " ",
    # a range, as in (Limit: 0-150)
    r"(?<=[(\[])[A-Za-z/:= ]*-?[\d.,]+ ?(?:-|to|\.\.+) ?-?[\d.,]+": " ",
    # the last letter of an id, which would make "01A temp" an ATemp
    r"(?<=\d)[AP](?![A-Za-z])": " ",
    # an interval: "15 min" is no minimum
    r"(?<![A-Za-z\d])\d+[ -]?min(?:utes?)?\b": " ",
}
# The other words that a name may hold, by what they say of its column.
WORDS = {
    "plain": "avg average mean med median smp value val wert conc concen concentration reading"
    " sensor probe sonde water wasser dissolved electrical elektrische in as at n a of units unit"
    " stdunits su 无量纲",
    # How it was measured. These leave the quantity as it is, but the name is no longer plain.
    "label": "measured measurement clean corrected corr adjusted adj calibrated final current last"
    " latest live now pv filtered filt unfiltered field standard stdunit total free optical"
    " electrode ise fluor fluorescence result data inst instant instantaneous i subdaily hourly"
    " daily continuous fullrange highrange d w wq exo ysi hobo atlas insitu meter analyser"
    " analyzer residual elevation plus nitrite p eq none dissous disuelto electrique electrica eau"
    " de del l agua gelost bei uber nn messwert mittelwert 值 浓度 均值 平均值 实测值 监测值"
    " 实时值 测量值 含量 数值 数据 gehalt acqua da liquid tc atc rtd ntc thermistor ds ctd opt"
    " suna obs bs ss backscatter sidescatter nephelometric iso vivo height asnitrogen totalscale"
    " local",
    # Where. These tell one probe from another. A probe with a position is one of several.
    "place": "river creek stream lake pond pool tank weir well sea site basin reservoir canal sump"
    " aquarium groundwater cage pen raceway ext external primary main intake outfall",
    "position": "inlet outlet influent effluent out upstream downstream surface top mid middle"
    " bottom bed deep shallow north south east west left right inflow outflow inf effl zulauf"
    " ablauf 进水 出水 b secondary backup spare",
    # Among names for one channel, these win and lose.
    "better": "specific spec compensated comp",
    "worse": "actual act raw uncompensated lowrange",
    # 00001 and 00002 are the USGS's codes for the first two.
    "extreme": "max maximum min minimum mx mn high hi highest low lo lowest upper lower peak 00001"
    " 00002 最大 最小 最高 最低 上限 下限",
    "flag": "flag flags qc qa qf qual qualifier qualifiers quality qartod cd code status state ok"
    " valid fault prufstatus 标识 标记",
    "spread": "sd std stdev stddev deviation variance var stderr error err uncertainty",
    "housekeeping": "battery batt bat battv batv vbat vbatt ibatt ebatt bv voltage vcc pwr power"
    " supply record rec recno rssi snr signal lqi id idx uid serial sn seq sequence uptime counter"
    " fcnt heap firmware version wiper lat latitude lon lng longitude unnamed batterie 电池 电压"
    " 序号 经度 纬度",
    # The air, the logger's own box, and chips that measure those.
    "elsewhere": "air airtemp atemp ambient amb panel ptemp internal int logger board pcb cpu mcu"
    " chip box cabinet enclosure case room soil baro barometric dew bme bmp dht sht aht htu hdc"
    " scd am2301 si7021 luft 空气 室内 outdoor indoor dewpoint windchill modem motor fridge"
    " sediment equipment datalogger onboard rtc ds3231",
    # Boards that carry probes, and have a thermometer of their own.
    "board": "esp mayfly",
    "another quantity": "pressure pres demand dioxide slope offset gain coefficient coef constant"
    " reference ref cal calibration setpoint threshold limit alarm alarms target delta diff rate"
    " change phase count samples limits set desired sollwert grenzwert warning warn alert dose"
    " dosing drift zero span range hysteresis deadband tolerance correction compensation factor"
    " ratio index load flux sum deficit solubility trend anomaly forecast predicted expected"
    " buffer reagent heater lamp snow secchi fuel unionized unionised asno3 asnh4 asnh3 设定 量程"
    " nominal optimal ideal yesterday previous",
    "time": "timestamp datetime datetimestamp date time ts dt epoch unix datum zeit uhrzeit"
    " zeitpunkt zeitstempel fecha hora heure unixtime unixtimestamp epochtime sampletime"
    " measurementtime datatime localtime createdat measuredat recordedat observedat receivedat"
    " loggedat sampledat lastchanged lastupdated 时间 日期",
}
# A column's medium, where a file states it, is the water if it has one of these words.
WATER_WORDS = {
    "water", "liquid", "aqueous", "groundwater", "seawater", "freshwater", "wastewater",
    "wasser", "eau", "agua",
}  # fmt: skip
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
# Whole names of the columns and fields that describe a reading. Within a role, earlier ones win.
ROLES = {
    "station": "station stationname stationid stationcode sitename site siteid siteno sitecode"
    " 断面名称 断面 站点名称 站点 站名 测站 messstelle messstellenname locationname location"
    " monitoringlocationid monitoringlocationidentifier sectionname section toa5 devicename"
    " deviceid device",
    "label": "label",
    "maintenance": "maintenance",
    "status": "status state mode stationstatus sitestatus 站点情况 站点状态 运行状态 状态",
    "zone": "tzcd tz timezone timezonecode activitystarttimetimezonecode utcoffset gmtoffset"
    " tzoffset timeoffset utcoffsethours valuedatetimeutcoffset offsethours zeitzone 时区",
    "parameter": "parameter parametername parametercode param variable variablename variablecode"
    " characteristicname analyte determinand observedproperty parametertype sensortype field"
    " measurement measure metric channel quantity messgroße 参数 指标 监测项目 监测因子 因子 项目"
    " entityid series tagname tag name sensor type",
    "statistic": "statistic statisticid statisticcode statcd stat aggregation",
    "value": "value datavalue result resultvalue resultmeasurevalue measurementvalue reading val"
    " wert messwert 数值 监测值 值",
    "unit": "unit units unitname unitofmeasure unitofmeasurement uom resultmeasuremeasureunitcode"
    " valueunit valueunits tsunitsymbol einheit 单位 resultunit resultunits unitsname variableunit"
    " variableunits variableunitsname unitabbreviation variableunitsabbreviation",
    "medium": "medium samplemedium sampledmedium",
    "housekeeping": "no nr n row index count number year month day hour minute second seconds"
    " interval",
}
