"""Polling Modbus instruments.

`poller` keeps each bus to time, and `spool` gets the readings to the broker. `instrument` makes one
reading: `registers` says what to ask and what the answers mean, and `master` asks it, in `frames`,
through a `port`.
"""
