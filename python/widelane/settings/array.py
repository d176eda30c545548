"""The settings of covariance estimation, adaptive weights and beamforming."""

from dataclasses import replace

from widelane.settings.kinds import Choice, Count, Number

ELEMENTS = Count(
    name="elements",
    description="The number of antenna elements, each with its own stream of samples.",
    default=4,
    low=1,
    high=24,  # the kernels' kMaxElements
)
BEAMS = Count(
    name="beams",
    description="The number of beams that are formed from the same elements.",
    default=1,
    low=1,
    high=64,
)

# Covariance

COVARIANCE_WINDOW = Count(
    name="window",
    description="How many samples each covariance matrix averages.",
    unit="samples",
    default=65536,
    low=1,
    high=2**40,
)
# The block sends a message for each window, so its default is longer than the engine's.
MESSAGE_WINDOW = replace(COVARIANCE_WINDOW, default=262144)

# Weights

METHOD = Choice(
    name="method",
    description="How weights follow from a covariance: mvdr solves for them, applebaum iterates "
    "towards the same weights, and power-inversion needs no steering vector.",
    default="mvdr",
    choices=("mvdr", "applebaum", "power-inversion"),
)
LOADING = Number(
    name="loading",
    description="What is added to the covariance's diagonal, as a multiple of the noise power. "
    "More of it tolerates a worse steering vector, and gives shallower nulls.",
    default=0.1,
    low=0,
    high=1e9,
)
ITERATIONS = Count(
    name="iterations",
    description="The number of Applebaum steps for each covariance.",
    default=16,
    low=1,
    high=100_000,
)

# Beamformers. They start with no steering vector, so their default method is one that needs none.

ADAPTIVE_METHOD = replace(METHOD, default="power-inversion")
WEIGHT_SOURCE = replace(
    ADAPTIVE_METHOD,
    description="Where a beamformer's weights come from: one of the adaptive methods, or messages.",
    choices=(*METHOD.choices, "messages"),
)
ADAPTIVE_WINDOW = Count(
    name="window",
    description="How many samples each set of weights is solved from, and then applied to.",
    unit="samples",
    default=16384,
    low=256,
    high=1 << 22,
)
