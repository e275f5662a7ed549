"""Every row of the table. A name's first word is its group, for `--only`."""

from benchmarks.cases.commands import COMMANDS
from benchmarks.cases.fits import FITS, OPTIONS
from benchmarks.cases.measures import TOOLKIT
from benchmarks.cases.scale import LIMITS, SCALE
from benchmarks.cases.scoring import SCORING

ROWS = [*FITS, *OPTIONS, *SCORING, *TOOLKIT, *COMMANDS, *SCALE, *LIMITS]
