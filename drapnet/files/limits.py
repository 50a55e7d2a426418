"""How much one upload may hold."""

MEGABYTE = 1024**2
GIGABYTE = 1024**3

MAX_BYTES = 8 * GIGABYTE
"""Of one upload, and again of all that its archives unpack to."""

MAX_FILES = 20_000
"""Of one upload, those inside zips included."""

MAX_FRAMES = 10_000
"""Of one file, and of one scan."""

MAX_UPLOAD_FRAMES = 50_000

MAX_PIXELS = 4096 * 4096
"""Of one slice."""

MIN_SIDE = 32

MAX_NESTING = 3
"""Archives within archives, the outermost included."""

MAX_EXPANSION = 300
"""How many times its own size an archive may unpack to, once that passes `FREE_EXPANSION`."""

FREE_EXPANSION = 128 * MEGABYTE

MAX_DEFLATED = 256 * MEGABYTE
"""Of one deflated DICOM file once inflated, since that is done in memory."""

DECODER_MEMORY = GIGABYTE

DECODER_SECONDS = 20.0
"""For one header or one slice. A large file gets a second more for each 10 MB."""
