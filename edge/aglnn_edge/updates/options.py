"""Adds to a service what its config's [updates] table turns on."""

import sys
from functools import partial
from pathlib import Path

from aglnn_edge.host.logs import log
from aglnn_edge.service.daemon import ServiceOptions
from aglnn_edge.updates.receiver import Receiver


def taking_updates(options: ServiceOptions) -> ServiceOptions:
    options = options._replace(receiver=Receiver)
    if not options.site.updates.software:
        return options

    from aglnn_edge.updates.kits import is_from_kit, is_on_trial
    from aglnn_edge.updates.trial import Trial

    release = Path(sys.prefix).resolve()
    if not is_from_kit(release):
        log.warning(
            "[updates] software has no effect, since this program was not installed from a kit"
        )
        return options
    trial = Trial(release).stand if is_on_trial(release) else None
    return options._replace(receiver=partial(Receiver, release=release), trial=trial)
