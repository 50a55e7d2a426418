"""Run in the decoder process, in place of a codec."""

import os
import time


def hang(extent):
    time.sleep(600)


def crash(extent):
    os.abort()


def hoard(extent):
    return bytearray(2 * 1024**3)
